"""The rule that judges a column by its values."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from townhall.people.contacts import find_contact
from townhall.people.identifiers import judge

IDENTIFYING = {
    "social security": "078-05-1120|219-09-9999|457-55-5462",
    "social security, bare": "78051120|219099999|457555462",
    "card": "4111 1111 1111 1111|5500-0000-0000-0004|340000000000009",
    "card, as a spreadsheet shows it": "4.11111E+15|5.5E+15|3.4E+14",
    "cpf": "529.982.247-25|111.444.777-35|390.533.447-05",
    "iban": "DE89 3704 0044 0532 0130 00|NL91ABNA0417164300|GB29 NWBK 6016 1331 9268 19",
    "passport": "C01X00T47|X1234567|PA9876543",
    "phone": "0171 2345678|+49 30 901820|(11) 91234-5678",
    "phone in groups of three": "612 345 678|699 120 457|677 001 932",
    "phone in Arabic digits": "٠٥٥١٢٣٤٥٦٧|٠٥٠٩٨٧٦٥٤٣|٠٥٦١١٢٢٣٣٤",
    "phone as a float": "5551234567.0|5559876543.0|5550001112.0",
    "email": "ana@example.com|bo@example.org|иван@пример.рф",
    "login": "ana.ray|bo_lin88|cfox1984",
    "password": "hunter2!|Tr0ub4dor&3|sunshine99",
    "birth date": "12.03.1985|01.11.1962|30.07.1990",
    "birth date in words": "12 de marzo de 1985|3. März 1971|March 4, 1990",
    "birth date in Japanese": "1985年3月12日|1962年11月1日|1990年7月30日",
    "street": "Hauptstraße 5|Lindenweg 12a|Am Marktplatz 3",
    "street in Chinese": "北京市朝阳区建国路88号|上海市南京西路1266号|广州市天河路208号",
    "first names": "Agnieszka|Krzysztof|Małgorzata|Wojciech",
    "first names in Russian": "Иван|Ольга|Дмитрий|Наталья",
    "first names in Arabic": "محمد|فاطمة|أحمد|خديجة",
    "surnames": "Müller|Schmidt|Schneider|Fischer",
    "names in capitals": "JOSÉ GARCÍA|MARÍA LÓPEZ|ANA RUIZ",
    "names in small letters": "john smith|mary jones|peter brown",
    "Chinese names": "王伟|李娜|张敏|刘洋",
    "Korean names": "김민준|이서연|박지훈|최수아",
    "location": "52.520008|52.481234|52.530644",
}
HARMLESS = {
    "age": "34|61|45",
    "round income": "52000|118000|1250000",
    "money": "$1,234.50|$80.25|$12,345,678.90",
    "bands": "18-24|25-34|65+",
    "income bands": "10000-19999|20000-29999|50 000 - 75 000",
    "cities": "Berlin|Hamburg|München",
    "cities in Chinese": "北京|上海|成都",
    "cities in Russian": "Москва|Казань|Самара",
    "jobs": "nurse|retired farmer|taxi driver",
    "tiers": "Gold|Silver|Bronze",
    "colours": "White|Black|Brown|Green",
    "agreement": "Strongly agree|Agree|Neither agree nor disagree",
    "recent dates": "2024-03-15|2023-11-02|2022-01-30",
    "versions": "3.10|3.9|3.11",
    "codes": "1,2|2,10|1,2,3",
    "bio": "Mother of 2 who cycles 5 miles to work.|Retired in 2019 after 30 years at sea.",
}


@pytest.mark.parametrize("kind", IDENTIFYING)
def test_what_identifies_is_found_under_any_header(kind):
    assert judge("x", IDENTIFYING[kind].split("|")).is_certain


@pytest.mark.parametrize("kind", HARMLESS)
def test_ordinary_values_are_harmless_under_any_header(kind):
    assert judge("x", HARMLESS[kind].split("|")) is None


@pytest.mark.parametrize("kind", [kind for kind in IDENTIFYING if kind != "location"])
def test_what_identifies_is_found_though_it_repeats(kind):
    if kind in ("login", "password", "passport"):
        values = [f"{value}{n}" for value in IDENTIFYING[kind].split("|") for n in range(4)]
    else:
        values = IDENTIFYING[kind].split("|")
    assert judge("x", values * 100)


@pytest.mark.parametrize(
    ("header", "cells", "is_harmless"),
    [
        ("Vorname", "Xolani|Thulisile", False),
        ("姓名", "阿依古丽|买买提", False),
        ("Senha", "girassol|borboleta", False),
        ("PIN", "4821|0937", False),
        ("Date of birth", "2019-04-02|2020-08-11", False),
        ("DOB", "31118|25001", False),
        ("Kundennummer", "48213|10977", False),
        ("Einkommen", "48213|10977", True),
        ("Hire date", "1998-04-02|2003-08-11", True),
        ("Number of visits", "3|12", True),
        ("Phone", "iPhone|Pixel|iPhone|iPhone", True),
        ("Email opt-in", "Yes|No", True),
        ("Password", "Yes|No", True),
        ("Brand name", "Nike|Adidas|Puma", True),
        ("Years at address", "3 years|12 years", True),
        ("Mobile bill", "12500.00|980.50", True),
        ("How should we address traffic?", "Add 2 bus lanes|Close 1 road", True),
        ("ZIP", "02131|94110", True),
        ("Postcode", "SW1A 1AA|LS1 4AP", False),
        ("City", "Florence|Victoria|Austin", True),
        ("Account manager", "Maria Lopez|John Smith|Sarah Jones", False),
    ],
)
def test_a_header_settles_what_values_cannot(header, cells, is_harmless):
    assert (judge(header, cells.split("|")) is None) == is_harmless


@pytest.mark.parametrize(
    "text",
    [
        "Lives at 12 Mill Lane with her sister",
        "moved to 742 evergreen road",
        "Wohnt in der Bahnhofstr. 7, zweiter Stock",
        "Habite au 12 rue de la Paix",
        "Mora na Rua das Flores, 123",
        "Живёт на ул. Ленина 5",
        "東京都新宿区西新宿2-8-1に住む",
        "Call after six on 555-0142",
        "ring 07700 900123",
        "write to ana (at) example.com",
        "see linkedin.com/in/anaray",
        "born 3 May 1971",
    ],
)
def test_one_contact_in_free_text_is_enough(text):
    bios = [f"Likes long walks and has {n} books at home." for n in range(200)]
    assert judge("bio", [*bios, text])


@pytest.mark.parametrize(
    "text",
    [
        "Earns $1,250,000 a year",
        "Verdient 1.250.000 im Jahr",
        "Taught from 1998-2010, then retired",
        "Lives 5 minutes down the road",
        "Took 2 long road trips",
        "Ranked them 3-1-2-4-5-7-6",
        "Ordered on 2024-03-15 10:42:11",
        "Commutes via Leeds 3 days a week",
    ],
)
def test_ordinary_numbers_in_text_are_no_contact(text):
    assert find_contact([text]) is None


def test_unique_numbers_are_ids_only_if_measurements_would_not_look_so():
    rng = random.Random(0)
    incomes = [str(int(rng.lognormvariate(10.8, 0.7))) for _ in range(500)]
    assert judge("x", incomes) is None
    assert judge("x", [str(n) for n in rng.sample(range(100_000, 1_000_000), 500)])
    assert judge("x", [str(n) for n in range(1, 501)])


CELLS = st.lists(st.text("0123456789aZя名 .,-+@/()$e", max_size=24) | st.text(max_size=24))


@given(st.text(max_size=20), CELLS, st.randoms())
def test_any_cells_are_judged_and_their_order_does_not_matter(header, cells, rng):
    assert judge(header, cells) == judge(header, rng.sample(cells, len(cells)))
