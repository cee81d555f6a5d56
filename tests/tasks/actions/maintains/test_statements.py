import pytest
from django.core.exceptions import ValidationError

from tasks.actions.maintains.statements import MAX_SQL_CHARACTERS, parameter_names, parse


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("select :a::int, b::text, :a", ["a"]),
        ("select ':no', \":no\", :yes -- :no\n/* :no */", ["yes"]),
        (r"select 'C:\', :yes, ':no'", ["yes"]),
        (r"select E'it\'s :no', 'it''s :no', :yes", ["yes"]),
        ("select $$ :no $$, $f$ :no $f$, 5 # :yes", ["yes"]),
        ("select array [:a, :b], list[1:n], f(x)[:c], '10:30'", ["a", "b", "c"]),
        ("select x=:a,(:b)||:c, 7%:d", ["a", "b", "c", "d"]),
    ],
)
def test_only_a_colon_outside_strings_comments_and_casts_is_a_parameter(sql, names):
    assert parameter_names(sql) == names


def test_statements_are_split_where_the_database_would_split_them():
    trigger = "create trigger t after insert on a begin delete from b; delete from c; end"
    sql = f"\ufeffselect ';';;\r\n{trigger};\n select case when 1 then 2 end; -- the end; really"
    assert [each.text for each in parse(sql)] == [
        "select ';'",
        trigger,
        "select case when 1 then 2 end",
    ]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("-- nothing\n;", "at least one statement"),
        ("select 1; /* */ CoMMit", "Leave out COMMIT"),
        ("start transaction", "Leave out START"),
        ("select 1; end", "Leave out END"),
        pytest.param("x" * (MAX_SQL_CHARACTERS + 1), "at most 100,000", id="long"),
    ],
)
def test_what_cannot_run_in_one_transaction_is_refused(sql, message):
    with pytest.raises(ValidationError, match=message):
        parse(sql)
