//! How long a session lasts without a new message.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::{MutexGuard, PoisonError};

use rusqlite::Connection;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::model::error::{DatabaseFault, Error, Result};
use crate::model::time::DAY_MILLIS;
use crate::store::Store;
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;

/// How long an unpinned session lasts after its last message. In a new store, nothing expires.
///
/// In JSON it is a positive number of days, or `"never"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retention {
    /// A session expires after this many days.
    Days(NonZeroU32),
    /// Sessions never expire.
    Never,
}

impl Retention {
    pub(in crate::store) fn millis(self) -> Option<i64> {
        self.days().map(|days| i64::from(days.get()) * DAY_MILLIS)
    }

    fn days(self) -> Option<NonZeroU32> {
        match self {
            Self::Days(days) => Some(days),
            Self::Never => None,
        }
    }
}

impl Store {
    /// The retention period in force. In a backup it is always [`Retention::Never`].
    pub fn retention(&self) -> Result<Retention> {
        self.shared.database.read(|connection| self.retention_in(connection))
    }

    /// Sets the retention period for every program that uses this store, until it is set again.
    ///
    /// This never waits: if the store cannot be written now, the period holds for this handle and its clones
    /// at once, and is saved by its next write.
    pub fn set_retention(&self, retention: Retention) -> Result<()> {
        if self.retention()? == retention || self.is_backup()? {
            return Ok(());
        }
        *self.unsaved_retention() = Some(retention);
        match self.write_at(CommitMode::IfFree, |_| Ok(())) {
            Err(Error::Database {
                fault: DatabaseFault::Locked | DatabaseFault::ReadOnly | DatabaseFault::Full,
                ..
            }) => Ok(()),
            saved => saved,
        }
    }

    pub(in crate::store) fn is_backup(&self) -> Result<bool> {
        self.shared
            .database
            .read(|connection| connection.value("SELECT EXISTS (SELECT 1 FROM store WHERE is_backup)", []))
    }

    pub(in crate::store) fn retention_in(&self, connection: &Connection) -> Result<Retention> {
        let sql = "SELECT retention_days, is_backup FROM store";
        let saved: Option<(Option<NonZeroU32>, bool)> =
            connection.first(sql, [], |row| Ok(row.try_into()?))?;
        Ok(match saved {
            Some((days, false)) => {
                self.unsaved_retention().unwrap_or(days.map_or(Retention::Never, Retention::Days))
            }
            _ => Retention::Never,
        })
    }

    /// Saves the period that is waiting for a write, if any, and returns it.
    pub(in crate::store) fn save_retention(&self, transaction: &Connection) -> Result<Option<Retention>> {
        let unsaved = *self.unsaved_retention();
        if let Some(retention) = unsaved {
            transaction.run("UPDATE store SET retention_days = ? WHERE NOT is_backup", [retention.days()])?;
        }
        Ok(unsaved)
    }

    pub(in crate::store) fn unsaved_retention(&self) -> MutexGuard<'_, Option<Retention>> {
        self.shared.unsaved_retention.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Days(NonZeroU32::MIN) => f.write_str("1 day"),
            Self::Days(days) => write!(f, "{days} days"),
            Self::Never => f.write_str("never"),
        }
    }
}

impl Serialize for Retention {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Days(days) => days.serialize(serializer),
            Self::Never => serializer.serialize_str("never"),
        }
    }
}

impl<'de> Deserialize<'de> for Retention {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        match NonZeroU32::deserialize(&value) {
            Ok(days) => Ok(Self::Days(days)),
            Err(_) if value == "never" => Ok(Self::Never),
            Err(_) => {
                Err(de::Error::custom(format!("{value} is neither a positive number of days nor \"never\"")))
            }
        }
    }
}
