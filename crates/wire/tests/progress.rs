//! Shifting a progress notification.

use byleave_wire::mcp::shift_progress;

use crate::json;

#[test]
fn progress_and_its_total_are_raised_and_the_rest_is_kept() {
    let params = json(r#"{"progressToken":"t","progress":1,"total":4,"message":"m"}"#);
    let shifted = shift_progress(&params, 2.5);

    assert_eq!(shifted.get("progress").unwrap().as_f64(), Some(3.5));
    assert_eq!(shifted.get("total").unwrap().as_f64(), Some(6.5));
    let rest = shifted.without(&["progress", "total"]);
    assert_eq!(rest, json(r#"{"progressToken":"t","message":"m"}"#));
}

#[test]
fn no_total_is_made_up() {
    assert!(!shift_progress(&json(r#"{"progress":1}"#), 2.0).has("total"));
}
