//! Which images a request can carry, and in what form.

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;

use crate::model::dialogue::Picture;
use crate::model::message::{Image, Message, Role};

/// The strictest limits of the providers: 5 MB as base64, and 32 MB for a whole request.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
const MAX_BYTES_OF_IMAGES: u64 = 18_000_000;
const MAX_IMAGES: usize = 20;
const MAX_IMAGE_SIDE: usize = 8000;

pub(super) fn is_sendable(message: &Message, image: &Image) -> bool {
    let can_carry = !matches!(message.role, Role::Assistant | Role::AssistantAborted | Role::ToolCall);
    can_carry && image.data.len() <= MAX_IMAGE_BYTES
}

/// How many of the oldest images must be left out, so that the rest fit.
pub(super) fn images_to_drop(context: &[&Message], with_images: bool) -> usize {
    let candidates =
        context.iter().flat_map(|message| message.images.iter().filter(|image| is_sendable(message, image)));
    let sizes: Vec<u64> = candidates.map(|image| image.data.len()).collect();
    let mut total = 0;
    let kept = sizes.iter().rev().take(if with_images { MAX_IMAGES } else { 0 }).take_while(|&&size| {
        total += size;
        total <= MAX_BYTES_OF_IMAGES
    });
    sizes.len() - kept.count()
}

/// The media type of an image, if providers accept that type. It is detected from the bytes, because
/// providers check it.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}

pub(super) fn picture(bytes: &[u8]) -> Option<Picture> {
    let size = imagesize::blob_size(bytes).ok()?;
    let media_type = media_type(bytes).filter(|_| size.width.max(size.height) <= MAX_IMAGE_SIDE)?;
    Some(Picture { media_type, base64: BASE64_STANDARD.encode(bytes) })
}
