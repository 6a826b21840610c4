//! The log's line on why a world lost its publisher.

use futures_util::{Stream, StreamExt, stream};

use crate::worlds::Error;

/// This logs when it is dropped, because a broken connection drops a stream without ending it.
struct Departure {
    world: String,
    end: Option<Result<(), Error>>,
}

/// Passes a publisher's responses on, and logs how they end.
pub(super) fn logged<T>(
    world: String,
    responses: impl Stream<Item = Result<T, Error>>,
) -> impl Stream<Item = Result<T, Error>> {
    let (mut departure, mut responses) = (Departure { world, end: None }, Box::pin(responses));
    stream::poll_fn(move |context| {
        responses.poll_next_unpin(context).map(|response| {
            departure.note(response.as_ref());
            response
        })
    })
}

impl Departure {
    fn note<T>(&mut self, response: Option<&Result<T, Error>>) {
        let end = match response {
            Some(Ok(_)) => return,
            Some(Err(error)) => Err(error.clone()),
            None => Ok(()),
        };
        self.end.get_or_insert(end);
    }
}

impl Drop for Departure {
    fn drop(&mut self) {
        let (cause, is_orderly) = match &self.end {
            None => ("its connection broke, or it cancelled the call".to_owned(), false),
            Some(Ok(())) => ("it ended its stream".to_owned(), true),
            Some(Err(error)) => (
                error.to_string(),
                matches!(error, Error::Fenced | Error::Deleted | Error::ShuttingDown),
            ),
        };
        if is_orderly {
            tracing::info!(world = self.world, cause, "publisher detached");
        } else {
            tracing::warn!(world = self.world, cause, "publisher detached");
        }
    }
}
