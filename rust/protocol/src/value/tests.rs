use proptest::prelude::*;

use super::*;

fn bytes_of(tokens: &[Token]) -> Vec<u8> {
    tokens.iter().flat_map(|token| token.to_bytes()).collect()
}

fn array(len: usize, element: Kind) -> Token<'static> {
    Token::Array { len, element }
}

#[test]
fn the_layout_is_the_documented_one_and_reads_back() {
    let tokens = [
        Token::Dictionary { len: 1, key: Kind::Nil, value: Kind::Nil },
        Token::Text(Kind::String, "lap"),
        array(2, Kind::Int),
        Token::Int(1),
        Token::Int(-300),
    ];
    let bytes = bytes_of(&tokens);
    let spelled: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(spelled.join(" "), "1b 00 00 01 04 03 6c 61 70 1c 02 02 02 02 02 d7 04");
    assert!(include_str!("../../../../docs/protocol.md").contains(&spelled.join(" ")));
    assert_eq!(check(&bytes), Ok(()));
    let mut reader = Reader::new(&bytes);
    assert_eq!(tokens.map(|_| reader.token().unwrap()), tokens);
}

#[test]
fn rids_objects_callables_and_signals_have_no_encoding() {
    for number in 23..=26 {
        assert_eq!(check(&[number]), Err(ValueError::UnknownKind(number)));
        assert_eq!(check(&[Kind::Array as u8, number, 0]), Err(ValueError::UnknownKind(number)));
    }
}

#[test]
fn depth_and_size_end_exactly_at_their_limits() {
    let nested = |depth| bytes_of(&[vec![array(1, Kind::Nil); depth], vec![Token::Nil]].concat());
    assert_eq!(check(&nested(MAX_DEPTH)), Ok(()));
    assert_eq!(check(&nested(MAX_DEPTH + 1)), Err(ValueError::TooDeep));

    let blob = |size: usize| Token::Numbers(Kind::PackedByteArray, &vec![0; size - 4]).to_bytes();
    assert_eq!((blob(MAX_BYTES).len(), check(&blob(MAX_BYTES))), (MAX_BYTES, Ok(())));
    assert_eq!(check(&blob(MAX_BYTES + 1)), Err(ValueError::TooLarge));
}

#[test]
fn faulty_bytes_are_refused_with_the_cause() {
    assert_eq!(check(&[]), Err(ValueError::Truncated));
    assert_eq!(check(&array(usize::MAX, Kind::Nil).to_bytes()), Err(ValueError::Truncated));
    assert_eq!(check(&bytes_of(&[Token::Nil, Token::Nil])), Err(ValueError::Trailing));
    assert_eq!(check(&bytes_of(&[array(1, Kind::Int), Token::Nil])), Err(ValueError::WrongItem));
    assert_eq!(check(&bytes_of(&[Token::Strings(1), Token::Int(1)])), Err(ValueError::WrongItem));
    assert_eq!(check(&Token::Text(Kind::String, "a\0").to_bytes()), Err(ValueError::BadText));
    assert_eq!(check(&[Kind::String as u8, 1, 0xff]), Err(ValueError::BadText));
}

proptest! {
    #[test]
    fn every_int_comes_back(number in prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX)]) {
        let bytes = Token::Int(number).to_bytes();
        prop_assert_eq!(Reader::new(&bytes).token(), Ok(Token::Int(number)));
    }

    #[test]
    fn no_value_is_the_start_of_another(bytes in prop::collection::vec(0..40u8, 0..24)) {
        let whole = (0..=bytes.len()).filter(|end| check(&bytes[..*end]).is_ok());
        prop_assert!(whole.count() <= 1);
    }
}
