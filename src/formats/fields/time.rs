//! Dates, times and durations, which files count in different units.

use arrow_array::temporal_conversions::{
    duration_ns_to_duration, time64ns_to_time, timestamp_s_to_datetime,
};
use arrow_schema::{DataType, TimeUnit};

use super::misfit::{Misfit, Result};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

/// The nanoseconds in the unit that a type counts, if it is one of time.
pub(in crate::formats) fn unit_of(kind: &DataType) -> Option<i64> {
    use DataType::*;
    match kind {
        Date32 => Some(DAY),
        Date64 => Some(1_000_000),
        Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit) => Some(match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }),
        _ => None,
    }
}

/// Turns a count of one unit into that of another, exactly.
#[inline]
pub(super) fn recount(count: i64, from: i64, to: i64) -> Result<i64> {
    if from == to {
        return Ok(count);
    }
    let (nanoseconds, unit) = (i128::from(count) * i128::from(from), i128::from(to));
    let exact = i64::try_from(nanoseconds / unit).ok();
    exact.filter(|_| nanoseconds % unit == 0).ok_or_else(|| {
        Misfit::new(format_args!(
            "the first file counts {}, which cannot hold this time of {count} {}; read it as a \
             `String`, or put this file first with `Files::from_paths`",
            name_of(to),
            name_of(from)
        ))
    })
}

fn name_of(unit: i64) -> &'static str {
    match unit {
        DAY => "days",
        SECOND => "seconds",
        1_000_000 => "milliseconds",
        1_000 => "microseconds",
        _ => "nanoseconds",
    }
}

/// The text of a value that counts a `unit`, as in ISO 8601.
pub(super) fn text(kind: &DataType, count: i64, unit: i64) -> Result<String> {
    let nanoseconds = i128::from(count) * i128::from(unit);
    let moment = || {
        let seconds = nanoseconds.div_euclid(SECOND.into()).try_into().ok()?;
        let rest = duration_ns_to_duration(nanoseconds.rem_euclid(SECOND.into()) as i64);
        timestamp_s_to_datetime(seconds)?.checked_add_signed(rest)
    };
    let text = match kind {
        DataType::Timestamp(_, None) => moment().map(|moment| format!("{moment:?}")),
        DataType::Timestamp(..) => moment().map(|moment| format!("{moment:?}Z")),
        DataType::Date32 | DataType::Date64 => moment().map(|moment| moment.date().to_string()),
        DataType::Duration(_) => {
            let (sign, count) = (if count < 0 { "-" } else { "" }, count.unsigned_abs());
            let in_second = (SECOND / unit).max(1) as u64;
            let (seconds, rest) = (count / in_second, count % in_second);
            Some(match in_second.ilog10() as usize {
                0 => format!("{sign}PT{seconds}s"),
                digits => format!("{sign}PT{seconds}.{rest:0digits$}s"),
            })
        }
        _ => (count.checked_mul(unit).and_then(time64ns_to_time)).map(|time| time.to_string()),
    };
    text.ok_or_else(|| Misfit::new(format_args!("{count} is out of range for a {kind}")))
}
