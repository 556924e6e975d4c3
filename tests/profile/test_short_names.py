"""Shortened names stay distinct, and keep the part that differs."""

import random
from pathlib import Path

import pytest

from support import dfprof, dfprof_json


def profile_of(names):
    Path("p").write_text("".join(f"main;{name} {1000 - n}\n" for n, name in enumerate(names)))
    return "p"


def shortened(*names):
    rows = dfprof_json("top", profile_of(names), "-n", 0)["rows"]
    return [row["name"] for row in rows[:len(names)]]


def test_a_name_alone():
    names = {
        "int db::Table<int, Hash<int> >::find<char>(char const*) const": "db::Table<…>::find<…>",
        "(anonymous namespace)::parse(int)": "parse",
        "void apply_operator<Box<int> >(Box<int>)": "apply_operator<…>",
        "std::ostream& io::operator<< <Traits<char> >(std::ostream&, char)": "io::operator<< <…>",
        "std::ostream& log::operator<<<Traits<char> >(std::ostream&, char)": "log::operator<<<…>",
        "bool a::operator==<Box<int> >(Box<int>, Box<int>)": "a::operator==<…>",
        "std::enable_if<((3)>(2)), void>::type unroll<3>(int)": "unroll<…>",
        "void call<&Key::operator< >(Key)": "call<…>",
        "Ptr<Row>::operator->() const": "Ptr<…>::operator->",
        "Row::operator bool() const": "Row::operator bool",
        "github.com/org/repo/pkg.Func": "pkg.Func",
    }
    assert shortened(*names) == list(names.values())


LONG = "storage::Partitioned<std::basic_string<char, std::char_traits<char> >, {}, Alloc<char> >::scan(int)"


@pytest.mark.parametrize("names", [
    {"Table<int>::find(int)": "Table<int>::find", "Table<long>::find(long)": "Table<long>::find",
     "Table<int>::size()": "Table<…>::size"},
    {"put(int)": "put(int)", "put(char const*)": "put(char const*)"},
    {"Row::at(int)": "Row::at(int)", "Row::at(int) const": "Row::at(int) const"},
    {"int cast<int>(char)": "cast<int>", "long cast<long>(char)": "cast<long>"},
    {LONG.format("Orders"): "storage::Partitioned<…Orders…>::scan",
     LONG.format("Users"): "storage::Partitioned<…Users…>::scan"},
    {"a.org/x/pkg.Run": "a.org/x/pkg.Run", "a.org/y/pkg.Run": "a.org/y/pkg.Run"},
])
def test_names_that_would_read_the_same(names):
    assert shortened(*names) == list(names.values())


def test_random_names_stay_distinct_in_json_and_on_a_terminal():
    chance = random.Random(1)

    def kind(depth):
        name = chance.choice(["int", "ü::Größe", "char*", "storage::columnar::Partition", "Key const&"])
        inner = [kind(depth - 1) for _ in range(chance.randint(0, 2) if depth else 0)]
        return f"{name.rstrip('*&')}<{', '.join(inner)} >" if inner else name

    names = sorted({f"{'a_long_namespace::' * chance.randint(0, 6)}Table<{kind(3)} >::scan({kind(1)})"
                    + chance.choice(["", " const"]) for _ in range(400)})
    short = shortened(*names)
    assert len(set(short)) == len(names) and sum(map(len, short)) < 0.8 * sum(map(len, names))
    lines = [line.split(None, 4)[4] for line in dfprof("top", "p", "-n", 0).stdout.splitlines()
             if line[:5].strip().replace(",", "").isdigit()]
    assert len(lines) == len(set(lines)) == len(names) + 1


def test_a_table_cuts_long_names_around_their_difference():
    names = [f"{'outer_' * 12}{word}{'_inner' * 12}" for word in ("orders", "users")]
    table = dfprof("top", profile_of(names)).stdout
    assert "orders" in table and "users" in table and max(map(len, table.splitlines())) <= 110
