//! An entry of a secret is the secret alone. Whatever was pasted along with it would make it
//! another secret, and nothing would say why tokens or credentials are then refused.
//!
//! Generators use any ASCII punctuation, and a passphrase has spaces, so neither is refused as such.

use anyhow::{bail, ensure};

const QUOTES: [char; 3] = ['"', '\'', '`'];
const CURLY_QUOTES: [char; 8] = ['‘', '’', '‚', '“', '”', '„', '«', '»'];
/// The name of a variable or a setting that holds a secret has one of these in it.
const NAME_PARTS: [&str; 6] = ["key", "secret", "token", "credential", "pass", "auth"];
/// A word this long is a generated secret, and no part of a passphrase.
const GENERATED_BYTES: usize = 32;

/// The error says what else the entry holds, and quotes none of it.
pub(super) fn check(entry: &str) -> anyhow::Result<()> {
    check_characters(entry)?;
    // An entry may be `ID:KEY` or `USER:PASSWORD`.
    let value = entry.split_once(':').map_or(entry, |(_, value)| value.trim());
    let extra = if entry.contains(" #") || entry.contains("# ") {
        "a # comment, which needs a line of its own"
    } else if is_assignment(entry) || name_of(value).is_some_and(is_in_capitals) {
        "a name and = before the secret"
    } else if is_quoted(entry) || is_quoted(value) {
        "quotes around the secret"
    } else if entry.to_ascii_lowercase().starts_with("bearer ") || value.starts_with("Bearer ") {
        "the word Bearer before the secret"
    } else if value.contains(' ') && value.split(' ').any(|word| word.len() >= GENERATED_BYTES) {
        "a space and other words beside the secret"
    } else {
        return Ok(());
    };
    bail!("it has {extra}; an entry is the secret alone")
}

fn check_characters(entry: &str) -> anyhow::Result<()> {
    for (character, column) in entry.chars().zip(1..) {
        let is_plain = matches!(character, ' '..='~')
            || character.is_alphanumeric()
            || is_combining(character);
        ensure!(is_plain, "character {column} is {}", describe(character));
    }
    Ok(())
}

/// Accents and the marks of many scripts are escaped only where they have no letter to combine with.
fn is_combining(character: char) -> bool {
    character.escape_debug().len() > 1 && format!("a{character}").escape_debug().count() == 2
}

/// A character that can be seen may be meant as part of the secret, so its code is not shown.
fn describe(character: char) -> String {
    let code = format!("U+{:04X}", u32::from(character));
    if CURLY_QUOTES.contains(&character) {
        "a curly quote; an entry is the secret alone, without quotes".into()
    } else if character.is_whitespace() {
        format!("a tab, a no-break space or other such white space ({code})")
    } else if character.escape_debug().len() > 1 {
        format!("invisible, such as a zero-width space ({code})")
    } else {
        "a symbol outside ASCII, such as a word processor's dash".into()
    }
}

/// What comes before an `=`, other than those that end base64.
fn name_of(text: &str) -> Option<&str> {
    Some(text.trim_end_matches('=').split_once('=')?.0)
}

fn is_in_capitals(name: &str) -> bool {
    name.len() > 3 && name.chars().all(|it| matches!(it, 'A'..='Z' | '_'))
}

fn is_assignment(entry: &str) -> bool {
    let Some(name) = name_of(entry) else { return false };
    let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || " _.-".contains(it));
    let lower = name.to_ascii_lowercase();
    is_in_capitals(name) || (is_name && NAME_PARTS.iter().any(|part| lower.contains(part)))
}

fn is_quoted(text: &str) -> bool {
    // It may have been copied from a list, or from a program.
    let text = text.trim_matches(['[', ']', ',', ';']);
    text.starts_with(QUOTES) && text.ends_with(QUOTES)
}
