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
    } else if is_assignment(entry) {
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
        let is_plain = matches!(character, ' '..='~') || character.is_alphanumeric();
        ensure!(is_plain, "character {column} is {}", describe(character));
    }
    Ok(())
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

fn is_assignment(entry: &str) -> bool {
    // Base64 ends in `=`.
    let Some((name, _)) = entry.trim_end_matches('=').split_once('=') else { return false };
    let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || " _.-".contains(it));
    let is_in_capitals = name.len() > 3 && name.chars().all(|it| matches!(it, 'A'..='Z' | '_'));
    let name = name.to_ascii_lowercase();
    is_in_capitals || (is_name && NAME_PARTS.iter().any(|part| name.contains(part)))
}

fn is_quoted(text: &str) -> bool {
    // It may have been copied from a list, or from a program.
    let text = text.trim_matches(['[', ']', ',', ';']);
    text.starts_with(QUOTES) && text.ends_with(QUOTES)
}
