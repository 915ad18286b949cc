//! Undoing what chat programs and input methods do to a code, an address or a password.

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::CodePointSetData;
use icu_properties::props::{Dash, DefaultIgnorableCodePoint, QuotationMark};

/// The digit 0 of the scripts whose keyboards type digits of their own, from Arabic to Mongolian.
/// Unicode keeps the other nine right behind it.
const ZEROS: [u32; 19] = [
    0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xde6, 0xe50, 0xed0,
    0xf20, 0x1040, 0x17e0, 0x1810,
];
/// What the minus key gives in a Japanese input method. Unicode counts it as a letter.
const LONG_VOWEL_MARK: char = 'ー';

/// `typed` without invisible marks, and without spaces at its ends.
pub fn visible(typed: &str) -> String {
    trim(typed).replace(is_invisible, "")
}

/// The same, and without the quotes and punctuation of a sentence around it.
pub fn unwrap(typed: &str) -> String {
    let is_wrapping = |letter: char| {
        letter.is_whitespace()
            || "<>`()（）".contains(letter)
            || CodePointSetData::new::<QuotationMark>().contains(letter)
    };
    let is_ending = |letter: char| is_wrapping(letter) || ".,;!。、．，；！".contains(letter);
    visible(typed).trim_start_matches(is_wrapping).trim_end_matches(is_ending).to_owned()
}

/// `typed` without spaces and invisible marks at its ends.
pub fn trim(typed: &str) -> &str {
    typed.trim_matches(|letter: char| letter.is_whitespace() || is_invisible(letter))
}

/// `typed` with full-width forms, dashes and dots as their ASCII counterparts.
pub fn narrow(typed: &str) -> String {
    let to_ascii = |letter| match letter {
        '。' => '.',
        _ if CodePointSetData::new::<Dash>().contains(letter) => '-',
        _ => letter,
    };
    ComposingNormalizerBorrowed::new_nfkc().normalize_iter(typed.chars()).map(to_ascii).collect()
}

/// `typed` as it is meant where only digits and their separators can stand.
pub fn numeric(typed: &str) -> String {
    let to_ascii = |letter: char| {
        let digit = ZEROS.iter().find_map(|zero| char::from_digit(u32::from(letter).checked_sub(*zero)?, 10));
        digit.unwrap_or(if letter == LONG_VOWEL_MARK { '-' } else { letter })
    };
    narrow(&unwrap(typed)).chars().map(to_ascii).collect()
}

/// `typed` as every keyboard would give it. Phones curl quotes, join dashes and dots, and add a space after a word.
pub fn phrase(typed: &str) -> String {
    let straighten = |letter| match letter {
        '‘' | '’' | '‚' | '‛' => '\'',
        '“' | '”' | '„' | '‟' | '«' | '»' => '"',
        _ => letter,
    };
    let plain: String = narrow(&visible(typed).replace('—', "--")).chars().map(straighten).collect();
    Vec::from_iter(plain.split_whitespace()).join(" ")
}

fn is_invisible(letter: char) -> bool {
    CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter)
}
