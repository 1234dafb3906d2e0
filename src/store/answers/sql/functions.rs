//! The SQL functions behind the views, which turn what is stored into what a person would ask for.

use std::borrow::Cow;

use regex::bytes::Regex;
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};

use crate::codec::block::Block;
use crate::model::error::Error;
use crate::model::message::Message;
use crate::model::prices::{Prompts, Rates};
use crate::model::shell;
use crate::model::time::Millis;
use crate::model::usage::Usage;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::read::records::{self, RecordReader};

/// The most characters of an item that a query sees. A longer item is cut.
const MAX_TEXT_CHARS: usize = 8 << 20;
const NAMES: [&str; 12] = [
    "raw_time",
    "raw_role",
    "raw_title",
    "raw_masked",
    "raw_anchor",
    "raw_block",
    "raw_text",
    "raw_cost",
    "raw_is_priced",
    "raw_is_shell",
    "raw_commands",
    "raw_exit_status",
];
/// Tells SQLite that a function takes any number of arguments.
const ANY_ARITY: i32 = -1;

type Function = Box<dyn Fn(&mut Context) -> rusqlite::Result<Value> + Send>;

pub(super) fn add(connection: &Connection, store: &Store, rates: Rates) -> rusqlite::Result<()> {
    add_regexp(connection)?;
    let store = store.clone();
    let costs = std::cell::RefCell::new(rates.clone());
    let checks = std::cell::RefCell::new(rates);
    let reader = std::cell::RefCell::default();
    let (call_reader, result_reader) = (std::cell::RefCell::default(), std::cell::RefCell::default());
    let [titles, masks, calls, results] = std::array::from_fn(|_| store.clone());
    let functions: [Function; NAMES.len()] = [
        Box::new(|call| Ok(call.get::<Option<Millis>>(0)?.map(time).into())),
        Box::new(|call| Ok(columns::role_from(call.get(0)?).map(|role| role.name().to_owned()).into())),
        Box::new(move |call| Ok(titles.shown_title(call.get(0)?, call.get(1)?).into())),
        Box::new(move |call| Ok(call.get::<Option<String>>(0)?.map(|text| masks.masked(text)).into())),
        Box::new(|call| anchor(call)),
        Box::new(|call| Ok(records::block_of(call.get(0)?, bytes_at(call, 1)).into())),
        Box::new(move |call| text(call, &store, &mut reader.borrow_mut())),
        Box::new(move |call| Ok(cost(call, &mut costs.borrow_mut())?.usd.into())),
        Box::new(move |call| Ok(cost(call, &mut checks.borrow_mut())?.is_whole.into())),
        Box::new(|call| Ok(call.get::<Option<String>>(0)?.as_deref().is_some_and(shell::is_shell).into())),
        Box::new(move |call| commands(call, &calls, &mut call_reader.borrow_mut())),
        Box::new(move |call| {
            let result = message(call, &mut result_reader.borrow_mut())?;
            Ok(result.and_then(|result| results.exit_status(&result)).into())
        }),
    ];
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    NAMES
        .into_iter()
        .zip(functions)
        .try_for_each(|(name, function)| connection.create_scalar_function(name, ANY_ARITY, flags, function))
}

/// Gives meaning to `text REGEXP pattern`, for which SQLite calls a function with its arguments the other way round.
pub(super) fn add_regexp(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("regexp", 2, flags, |call| {
        let text = match call.get_raw(1) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cow::from(bytes),
            ValueRef::Integer(number) => number.to_string().into_bytes().into(),
            ValueRef::Real(number) => number.to_string().into_bytes().into(),
            ValueRef::Null => return Ok(None),
        };
        if call.get_raw(0) == ValueRef::Null {
            return Ok(None);
        }
        // SQLite keeps the compiled pattern for as long as the argument stays the same.
        let regex = call.get_or_create_aux(
            0,
            |pattern| -> Result<Regex, Box<dyn std::error::Error + Send + Sync>> {
                Ok(Regex::new(pattern.as_str()?).map_err(|error| Error::pattern(&error))?)
            },
        )?;
        Ok(Some(regex.is_match(&text)))
    })
}

/// Removes the functions. Some hold a handle to the store, which would otherwise never be closed.
pub(super) fn remove(connection: &Connection) {
    for name in NAMES {
        let _ = connection.remove_function(name, ANY_ARITY);
    }
}

/// Formats a time in UTC, so that SQLite's date functions can read it and text order is time order.
fn time(time: Millis) -> String {
    jiff::Timestamp::from(time).strftime("%FT%T%.3fZ").to_string()
}

fn anchor(call: &Context) -> rusqlite::Result<Value> {
    let Some(row) = call.get(0)? else { return Ok(Value::Null) };
    Ok(records::anchor_of(row, call.get(1)?, bytes_at(call, 2)).to_string().into())
}

fn bytes_at<'a>(call: &'a Context, index: usize) -> &'a [u8] {
    call.get_raw(index).as_bytes().unwrap_or_default()
}

/// The message of an item, unless it is damaged. The first arguments are its four columns and its block.
fn message(call: &Context, reader: &mut RecordReader) -> rusqlite::Result<Option<Message>> {
    let role = call.get::<Option<i64>>(1)?.and_then(columns::role_from);
    let created_at = call.get(2)?;
    let plain = reader.plain_with(call.get(0)?, bytes_at(call, 3), |_| Ok(Block::expand(bytes_at(call, 4))));
    Ok(plain.ok().flatten().and_then(|plain| plain.message(role?, created_at)))
}

/// The shell commands in an item, as a JSON array. The last argument is its workspace.
fn commands(call: &Context, store: &Store, reader: &mut RecordReader) -> rusqlite::Result<Value> {
    let workspace = columns::path_from(bytes_at(call, 5).to_vec());
    let lines = message(call, reader)?.map(|message| store.command_lines(&message, &workspace));
    Ok(serde_json::json!(lines.unwrap_or_default()).to_string().into())
}

/// The text of an item, or `NULL` if it is lost or damaged.
fn text(call: &Context, store: &Store, reader: &mut RecordReader) -> rusqlite::Result<Value> {
    match message(call, reader)?.map(|message| store.text_range(&message.content, 0, MAX_TEXT_CHARS)) {
        Some(Err(error)) if !error.is_gap() => Err(rusqlite::Error::UserFunctionError(error.into())),
        text => Ok(text.and_then(Result::ok).into()),
    }
}

struct Cost {
    usd: Option<f64>,
    /// Every part of the request that was counted has its right price.
    is_whole: bool,
}

/// The cost of one row of the ledger. The arguments are its model, service tier and `sum_of`, and then its counts.
fn cost(call: &Context, rates: &mut Rates) -> rusqlite::Result<Cost> {
    let usage = Usage {
        cache_write_tokens: call.get(6)?,
        cache_write_1h_tokens: call.get(7)?,
        cost_nano_usd: call.get(8)?,
        ..Usage::new(call.get(3)?, call.get(4)?, call.get(5)?)
    };
    let prompts = Prompts { are_summed: call.get::<Option<u32>>(2)?.is_some(), ..Prompts::of(&usage) };
    let rate = rates.of(call.get(0)?, call.get(1)?);
    let usd = rate.nano_usd(&usage, prompts).map(|nano_usd| nano_usd as f64 / 1e9);
    Ok(Cost { usd, is_whole: usd.is_some() && !rate.may_be_low(&usage, prompts) })
}
