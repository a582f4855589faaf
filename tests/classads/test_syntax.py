import pytest
from classad2 import ClassAd, ParserType, parseOne
from hypothesis import given
from hypothesis import strategies as st

from condorwatch.classads.old_syntax import MAX_DEPTH, as_stored, old_text, parse_old, quote_old

STORED = [r'regexp("^n\d+\.é",Machine)', r'"say \"hi\""', r'"C:\dir\"', "a =?= undefined", '{ 1,"b;c" }', '"//x"']


@pytest.mark.parametrize("text", STORED)
def test_stored_text_reads_back_and_parses_as_the_schedd_would(text):
    ad = parseOne(f"Other = 1\nValue = {text}\n", ParserType.Old)
    assert old_text(ad, "value") == text
    assert repr(parse_old(text)) == repr(ad.lookup("Value"))


def test_a_missing_attribute_has_no_text():
    assert old_text(ClassAd(), "Value") is None


@pytest.mark.parametrize(
    "text",
    ["", "1 +", "1 2", "10GB", "1] junk", "false; y = true", "1) || (2", "1 // c", '"open', "1\nOwner = 2", '"\udce9"'],
)
def test_anything_but_one_expression_is_refused(text):
    with pytest.raises(ValueError):
        parse_old(text)


def test_a_chain_long_enough_to_crash_the_parser_is_refused():
    with pytest.raises(ValueError, match=f"{MAX_DEPTH:,}"):
        parse_old(" && ".join(["a"] * 300_000))


def test_a_long_list_or_string_is_no_chain():
    assert parse_old(f"size({{{','.join(['1 + (1)'] * 50_000)}}})").eval() == 50_000
    assert parse_old(f'size("{"+" * 50_000}")').eval() == 50_000


@pytest.mark.parametrize(("text", "stored"), [("- 5", "-5"), ("max({1,a})", "max({ 1,a })"), ("a is b", "a =?= b")])
def test_a_value_is_written_as_it_will_read_back(text, stored):
    assert as_stored(text) == stored


@given(st.text(alphabet='a\\" é)|/\t') | st.text(st.characters(codec="utf-8", exclude_characters="\0\n\r")))
def test_quoted_text_stays_text_wherever_it_stands(text):
    for expression, expected in ((quote_old(text), text), (f'strcat({quote_old(text)},"!")', text + "!")):
        assert parse_old(expression).eval() == expected
        assert parseOne(f"Value = {expression}\n", ParserType.Old).eval("Value") == expected


@pytest.mark.parametrize("text", ["a\nb", "a\0b", "\udce9"])
def test_text_that_the_schedd_cannot_store_is_refused(text):
    with pytest.raises(ValueError):
        quote_old(text)
