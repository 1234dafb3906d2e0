//! The numbers and frames that every part of the index is written in.

use std::cell::RefCell;

use rusqlite::Row;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{self, CParameter};

use crate::model::error::{Error, Result};

/// Postings repeat little, so a higher level gains nothing.
const ZSTD_LEVEL: i32 = 1;
/// Bounds what a damaged frame can make a reader allocate.
const MAX_FRAME_BYTES: u64 = 64 << 20;
const IN_MEMORY: &str = "zstd works on any bytes in memory";

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(compressor().expect(IN_MEMORY));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

fn compressor() -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(ZSTD_LEVEL)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    Ok(compressor)
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(bytes)).expect(IN_MEMORY)
}

pub(super) fn expand_column(row: &Row, column: usize) -> Result<Vec<u8>> {
    let frame = row.get_ref(column)?.as_blob().map_err(|_| damaged())?;
    let claimed = zstd_safe::get_frame_content_size(frame).ok().flatten().ok_or_else(damaged)?;
    DECOMPRESSOR
        .with_borrow_mut(|zstd| zstd.decompress(frame, claimed.min(MAX_FRAME_BYTES) as usize))
        .map_err(|_| damaged())
}

pub(super) fn put_number(bytes: &mut Vec<u8>, number: u64) {
    match number {
        ..0x80 => bytes.push(number as u8),
        _ => bytes.extend_from_slice(unsigned_varint::encode::u64(number, &mut Default::default())),
    }
}

#[inline]
pub(super) fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let number;
    (number, *bytes) = unsigned_varint::decode::u64(bytes).ok()?;
    Some(number)
}

/// Writes `slice` after its length.
pub(super) fn put_slice(bytes: &mut Vec<u8>, slice: &[u8]) {
    put_number(bytes, slice.len() as u64);
    bytes.extend_from_slice(slice);
}

#[inline]
pub(super) fn take_slice<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_number(bytes)?;
    bytes.split_off(..len as usize)
}

pub(super) fn damaged() -> Error {
    Error::DamagedIndex {}
}
