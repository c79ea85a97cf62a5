//! Whether an answer still has all that the release's had. It may have more fields.

use std::mem::discriminant;

use serde_json::{Value, json};

/// These follow the clock.
const SHAPE_ONLY: [&str; 2] = ["computed_at", "lag_seconds"];
/// Their keys are data: what has been counted lately.
const TALLIES: [&str; 3] = ["byClient", "byStatus", "days"];

#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Values,
    /// The same fields, of the same types unless one is null.
    Shape,
}

#[track_caller]
pub fn assert_same_values(released: &Value, today: &Value, what: &str) {
    assert_eq!(
        first_loss(released, today, Likeness::Values),
        None,
        "{what}"
    );
}

#[track_caller]
pub fn assert_same_shape(released: &Value, today: &Value, what: &str) {
    assert_eq!(first_loss(released, today, Likeness::Shape), None, "{what}");
}

fn first_loss(released: &Value, today: &Value, likeness: Likeness) -> Option<String> {
    let is_by_shape = likeness == Likeness::Shape;
    let under = |step: String, released: &Value, today: Option<&Value>, likeness| match today {
        Some(today) => first_loss(released, today, likeness).map(|loss| step + &loss),
        None => Some(step + " is gone"),
    };
    let is_kept = match (released, today) {
        (Value::Object(fields), Value::Object(_)) => {
            return fields.iter().find_map(|(name, field)| {
                let no_keys = json!({});
                let is_tally = is_by_shape && field.is_object() && TALLIES.contains(&name.as_str());
                let field = if is_tally { &no_keys } else { field };
                let likeness = match SHAPE_ONLY.contains(&name.as_str()) {
                    true => Likeness::Shape,
                    false => likeness,
                };
                under(format!(".{name}"), field, today.get(name), likeness)
            });
        }
        (Value::Array(old), Value::Array(new)) if is_by_shape || old.len() == new.len() => {
            let compared = if is_by_shape { 1 } else { old.len() };
            let mut rows = old.iter().take(compared).enumerate();
            return rows.find_map(|(n, row)| under(format!("[{n}]"), row, new.get(n), likeness));
        }
        (Value::Null, _) | (_, Value::Null) if is_by_shape => true,
        _ if is_by_shape => discriminant(released) == discriminant(today),
        _ => released == today,
    };
    (!is_kept).then(|| format!(" was {released}, and is {today}"))
}

#[test]
fn only_an_added_field_goes_unnoticed() {
    let released = json!({"rows": [{"units": "5", "reason": null}]});
    for (rows, keeps_values, keeps_shape) in [
        (
            json!([{"units": "5", "reason": null, "new": 1}]),
            true,
            true,
        ),
        (json!([{"units": "6", "reason": null}]), false, true),
        (json!([{"units": "5", "reason": null}, {}]), false, true),
        (json!([{"units": 5, "reason": null}]), false, false),
        (json!([{"units": "5"}]), false, false),
        (json!([]), false, false),
    ] {
        let keeps = |likeness| first_loss(&released, &json!({"rows": rows}), likeness).is_none();
        assert_eq!(keeps(Likeness::Values), keeps_values, "{rows}");
        assert_eq!(keeps(Likeness::Shape), keeps_shape, "{rows}");
    }
}
