//! Edits change only the bytes that they name.

use pressgauge_protocol::{Dialect, Edits};

use crate::conversation;

#[test]
fn replacing_a_text_leaves_every_other_byte() {
    for dialect in Dialect::ALL {
        let body = dialect.write_request(&conversation("old")).unwrap().replace(",\"", " ,\n \"");
        let request = dialect.read_request(body.as_bytes()).unwrap();
        let mut edits = Edits::default();
        request.tool_results().for_each(|result| edits.replace(result, "a \"new\" one"));
        assert_eq!(edits.apply(body.as_bytes()).unwrap(), body.replace("old", r#"a \"new\" one"#).into_bytes());
    }
}

#[test]
fn any_set_of_messages_can_be_removed() {
    let message = |index: usize| format!(r#"{{"role":"user","content":"{index}"}}"#);
    let list = |indices: &[usize]| {
        format!("{{\"messages\":[ {} ]}}", indices.iter().map(|&index| message(index)).collect::<Vec<_>>().join(" , "))
    };
    let body = list(&[0, 1, 2, 3]);
    let request = Dialect::Chat.read_request(body.as_bytes()).unwrap();
    for removed in 1..16 {
        let (gone, kept): (Vec<usize>, Vec<usize>) = (0..4).partition(|index| removed & (1 << index) != 0);
        let mut edits = Edits::default();
        gone.iter().for_each(|&index| edits.remove(&request.blocks[index]));
        let parse = |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap();
        assert_eq!(parse(&edits.apply(body.as_bytes()).unwrap()), parse(list(&kept).as_bytes()));
    }
}

#[test]
fn replacing_a_text_with_itself_is_no_edit() {
    let body = br#"{"messages":[{"role":"user","content":"\u00e9"}]}"#;
    let mut edits = Edits::default();
    edits.replace(&Dialect::Chat.read_request(body).unwrap().blocks[0], "é");
    assert_eq!(edits.apply(body), None);
}

#[test]
fn a_message_is_found_whatever_brackets_and_spaces_are_in_it_and_around_it() {
    let [first, second] = [r#"{ "role":"user","content":"}] {[" , "more":[{}] }"#, r#"{"role":"user","content":"b"}"#];
    for name in ["messages", "\\u006dessages"] {
        let body = |list: &str| format!("{{\"input\":\"[{{\", \"{name}\" :\n[ {list}\n] , \"stop\":[\"]\"]}}");
        let (whole, mut edits) = (body(&format!("{first} , {second}")), Edits::default());
        edits.remove(&Dialect::Chat.read_request(whole.as_bytes()).unwrap().blocks[0]);
        assert_eq!(edits.apply(whole.as_bytes()).unwrap(), body(second).into_bytes());
    }
}
