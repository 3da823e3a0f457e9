"""A scale's direction, opt-outs, and piping in options."""

import json
import re
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.support import cli, load, people, run, survey, varied, write_study
from townhall.polling.opt_outs import find_opt_outs
from townhall.polling.scales import find_top

pytestmark = pytest.mark.usefixtures("no_charts")

UNIQUE = [
    f"{degree} unique" for degree in ("Not at all", "Slightly", "Somewhat", "Very", "Extremely")
]
UNCLEAR = ["Bland", "Plain", "Tasty", "Moreish"]
RISING = [
    "|".join(UNIQUE),
    "Ununique|Unique",
    "Not at all|A little|Somewhat|Very much so",
    "Very unlikely|Unlikely|Likely|Very likely",
    "Very uninspiring|Uninspiring|Inspiring|Very inspiring",
    "Very undistinctive|Neither|Distinctive|Very distinctive",
    "Not at all disruptive|Slightly disruptive|Very disruptive",
    "Not understandable|Fairly understandable|Very understandable",
    "Very unfair|Unfair|Fair|Very fair",
    "Poor|Fair|Good|Very good|Excellent",
    "Very difficult|Difficult|Easy|Very easy",
    "Much worse|Worse|About the same|Better|Much better",
    "Definitely would not buy|Probably would not buy|Might or might not buy|Probably would buy"
    "|Definitely would buy",
    "Never|Less than once a month|Monthly|2-3 times a week|Every day",
    "Slightly important|Important|Very important|Extremely important",
    "None|1-2|3-5|6 or more",
    "Under $25,000|$25,000 to $49,999|$50k to $99k|$100,000+",
    "Less than 1 hour|1-2 hours|More than 2 hours",
    "5 - Poor|4|3|2|1 - Excellent",
    "6 = ungenügend|5 = mangelhaft|3 = befriedigend|2 = gut|1 = sehr gut",
    "-2|-1|0|+1|+2",
    "Sehr unzufrieden|Eher unzufrieden|Eher zufrieden|Sehr zufrieden",
    "Stimme überhaupt nicht zu|Stimme eher nicht zu|Teils/teils|Stimme eher zu"
    "|Stimme voll und ganz zu",
    "Trifft gar nicht zu|Trifft eher nicht zu|Trifft eher zu|Trifft voll zu",
    "Discordo totalmente|Discordo|Nem concordo nem discordo|Concordo|Concordo totalmente",
    "Muito insatisfeito(a)|Insatisfeito(a)|Satisfeito(a)|Muito satisfeito(a)",
    "Péssimo|Ruim|Regular|Bom|Ótimo",
    "Totalmente en desacuerdo|En desacuerdo|De acuerdo|Totalmente de acuerdo",
    "Nada probable|Poco probable|Algo probable|Muy probable",
    "Pas du tout d’accord|Plutôt pas d’accord|Plutôt d’accord|Tout à fait d’accord",
    "Per niente|Poco|Abbastanza|Molto",
    "Helemaal mee oneens|Mee oneens|Mee eens|Helemaal mee eens",
    "Zdecydowanie nie|Raczej nie|Raczej tak|Zdecydowanie tak",
    "Совсем не согласен|Скорее не согласен|Скорее согласен|Полностью согласен",
    "Kesinlikle katılmıyorum|Katılmıyorum|Katılıyorum|Kesinlikle katılıyorum",
    "非常不满意|不满意|一般|满意|非常满意",
    "非常に不満|やや不満|どちらともいえない|やや満足|非常に満足",
    "전혀 그렇지 않다|그렇지 않다|보통이다|그렇다|매우 그렇다",
    "لا أوافق بشدة|لا أوافق|محايد|أوافق|أوافق بشدة",
]
NOT_PLAIN = [
    "|".join(UNCLEAR),
    "Very liberal|Liberal|Conservative|Extremely conservative",
    "Not at all annoying|Slightly annoying|Very annoying|Extremely annoying",
    "Very inexpensive|Inexpensive|Expensive|Very expensive",
    "Much too weak|Too weak|About right|Too strong|Much too strong",
    "Poor|Fair|Good|Excellent|Have yet to try it",
    "Excellent|Good|Fair|Poor|Never used it",
    "Never|Always|Rarely|Sometimes",
    "Erittäin huono|Huono|Hyvä|Erittäin hyvä",
    "1 - Loistava|2|3|4 - Surkea",
    "Hard work is most important|Both|Luck is most important",
    "Very hard|Hard|Soft|Very soft",
    "Rank 1|Rank 2|Rank 3|Rank 4",
    "1 time a day|2 times a week|3 times a month|4 times a year",
]
OTHERS = [
    *("Other, please specify", "Other - write in", "Other…", "OTHER: ____", "Other (e.g. tram)"),
    *("Sonstiges, und zwar:", "Autre(s), précisez", "Otro/a", "Outro. Qual?", "Другое", "その他"),
    "其他（请注明）",
]
NONES = [
    *("None of the above.", "None of these brands", "No, none of these", "Keine davon"),
    *("I don't use any of these", "Keine der genannten", "Aucune de ces réponses", "以上都不是"),
    *("Ninguno/a de los anteriores", "Nenhuma das anteriores", "Ничего из перечисленного"),
]
NO_ANSWERS = [
    *(
        "Don't know / Not sure",
        "Don’t know/No opinion",
        "DONT KNOW!",
        "(Don't know)",
        "N/A",
        "n.a.",
    ),
    *("99 - Refused", "I'd rather not say", "Prefer not to disclose", "Not sure or no opinion"),
    *("Not applicable (I have no car)", "Weiß nicht", "Weiss nicht / keine Angabe", "Não sei"),
    *("Nao sei/Prefiro não responder", "NS/NC", "Je ne sais pas", "Non so", "Weet ik niet"),
    *(
        "Nie wiem",
        "Затрудняюсь ответить",
        "不知道",
        "わからない",
        "잘 모르겠다",
        "لا أعرف",
        "पता नहीं",
    ),
]
REAL = [
    *("Say nothing", "Tell someone else", "I choose not to", "Uncertain"),
    *("Other people's opinions", "Other-worldly", "I don't know how to cook", "None of my friends"),
    *("Not sure it is safe", "Neither agree nor disagree", "Neutral", "No", "NA", "Nothing works"),
    *("Andere Menschen", "No sé cocinar", "Otherwise fine", "Not sure, but probably yes", "Brand"),
]


def ask(question, script=varied, number=12):
    """Put one question, and return its results and the requests."""
    results, requests = run(survey(number, [{"id": "q", "text": "?", **question}]), "out", script)
    return results.summary["questions"]["q"], requests


def age(request):
    return int(re.search(r"age: (\d+)", request.text)[1])


# Direction


@pytest.mark.parametrize("scale", RISING)
@pytest.mark.parametrize("step", [1, -1])
def test_a_plain_scale_has_the_same_top_in_either_order(scale, step):
    steps = tuple(scale.split("|"))
    assert find_top(steps[::step]) == steps[-1]


@pytest.mark.parametrize("scale", NOT_PLAIN)
@pytest.mark.parametrize("step", [1, -1])
def test_no_top_is_guessed(scale, step):
    assert find_top(tuple(scale.split("|"))[::step]) is None


STEPS = st.sampled_from(sorted({step for scale in RISING + NOT_PLAIN for step in scale.split("|")}))


@given(st.lists(STEPS | st.text(min_size=1), min_size=2, max_size=6, unique=True))
def test_the_order_of_writing_never_decides_the_top(steps):
    assert find_top(tuple(steps)) == find_top(tuple(steps[::-1]))


@given(
    st.lists(st.sampled_from(OTHERS + NONES + NO_ANSWERS) | st.text(), max_size=6), st.booleans()
)
def test_any_text_can_be_searched_for_opt_outs(options, scale):
    assert set(find_opt_outs(options, scale=scale, multi=False)) <= set(range(len(options)))


def test_a_planted_top_two_is_found():
    def script(request):
        return dict(zip(UNIQUE, (5, 5, 20, 40, 30), strict=True))

    found, _ = ask({"options": UNIQUE, "ordinal": True}, script)
    assert found["top_two"]["share"] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("question", "top"),
    [
        ({"scale": "1-5", "labels": ["Excellent", "Poor"]}, ["1 - Excellent", "2"]),
        ({"scale": "1-5", "labels": ["Bland", "Tasty"], "best": "Tasty"}, ["5 - Tasty", "4"]),
        ({"scale": "1-5", "labels": ["Tasty", "Bland"], "best": 1}, ["1 - Tasty", "2"]),
        ({"options": UNCLEAR, "ordinal": True, "best": "moreish"}, ["Moreish", "Tasty"]),
    ],
)
def test_labels_or_best_settle_the_top(question, top):
    assert ask(question)[0]["top_two"]["options"] == top


def test_a_net_promoter_score_counts_10_as_the_top_whatever_its_labels():
    found, _ = ask({"type": "nps", "labels": ["Ei", "Kyllä"]}, lambda request: "10 - Kyllä")
    assert found["promoters"]["share"] == 1


def test_a_scale_with_no_plain_top_has_a_mean_but_no_boxes():
    found, _ = ask({"scale": "1-5", "labels": ["Bland", "Tasty"]})
    assert {"mean", "top_two", "bottom_two"} & set(found) == {"mean"}
    assert "top_two" not in found["by"]["sex"]["F"]
    assert "best: 5 - Tasty" in Path("out/report.html").read_text("utf-8")


def test_a_scale_whose_best_is_in_the_middle_has_no_boxes():
    found, _ = ask({"options": UNCLEAR, "ordinal": True, "best": "Plain"})
    assert "top_two" not in found


def run_with_first_step_as_top(study, script=varied):
    """Record a run as if its scale had been misread."""
    with mock.patch("townhall.polling.questions.find_top", lambda steps: steps[0]):
        run(study, "out", script)
    townhall.Results("out").write("again")
    return json.loads(Path("again/results.json").read_text("utf-8"))


def test_a_report_is_rebuilt_without_a_direction_that_was_guessed():
    questions = [{"text": "?", "options": steps, "ordinal": True} for steps in (UNIQUE, UNCLEAR)]
    found = run_with_first_step_as_top(survey(4, questions))["questions"]
    assert found["q1"]["top_two"]["options"] == ["Extremely unique", "Very unique"]
    assert "top_two" not in found["q2"]


# Opt-outs


@pytest.mark.parametrize(
    ("option", "kind"),
    [
        *((option, "other") for option in OTHERS),
        *((option, "none") for option in NONES),
        *((option, "no_answer") for option in NO_ANSWERS),
    ],
)
def test_an_opt_out_is_recognised_wherever_it_stands(option, kind):
    for place in range(4):
        options = ["Bus", "Car", "Bike"]
        options.insert(place, option)
        for scale in (False, True):
            assert find_opt_outs(options, scale=scale, multi=False) == {place: kind}


@pytest.mark.parametrize("option", REAL)
def test_a_real_option_is_no_opt_out(option):
    assert find_opt_outs(["Bus", "Car", option], scale=False, multi=True) == {}


@pytest.mark.parametrize(
    "scale",
    [
        "A lot|Some|A little|None",
        "Definitely|Probably|Not sure|Probably not|Definitely not",
        "Sehr sicher|Sicher|Unsicher|Sehr unsicher",
        "Definitely|Rather yes|Rather not|Definitely not",
        "Applies fully|Applies partly|Does not apply",
        "Very sure|Fairly sure|Slightly sure|Not sure",
        "Trifft voll zu|Trifft eher zu|Trifft eher nicht zu|Trifft nicht zu",
        "All of them|Most of them|Some of them|None of them",
        "All of these|Most of these|Some of these|None of these",
    ],
)
def test_a_step_that_reads_like_an_opt_out_stays_on_its_scale(scale):
    assert find_opt_outs([*scale.split("|"), "Don't know"], scale=True, multi=False) == {
        len(scale.split("|")): "no_answer"
    }


def test_a_bare_word_among_real_options_is_one_of_them():
    assert find_opt_outs(["None", "One", "Two"], scale=False, multi=False) == {}
    assert find_opt_outs(["Glad", "Unsure", "Tired"], scale=False, multi=True) == {}


def test_opt_outs_are_off_the_scale():
    options = ["Weiß nicht", "Sehr schlecht", "Schlecht", "Gut", "Sehr gut", "Keine Angabe"]
    found, _ = ask({"options": options, "ordinal": True})
    boxes = [found[box]["options"] for box in ("top_two", "bottom_two")]
    assert boxes == [["Sehr gut", "Gut"], ["Schlecht", "Sehr schlecht"]]


def test_opt_outs_do_not_rotate():
    last = ("None of these", "Other, please specify")
    _, requests = ask({"options": ["Bus", "Car", "Bike", *last]})
    assert {tuple(request.options[-2:]) for request in requests} == {last}


@pytest.mark.parametrize(
    "question",
    [
        {"options": ["Keine davon", "Cat", "Dog", "Weiß nicht"]},
        {"options": ["Cat", "Dog", "Keine davon", "Weiß nicht"], "pinned": "Weiß nicht"},
        {"options": ["Cat", "Dog", "Dim un", "Dim syniad"], "exclusive": ["Dim un", "Dim syniad"]},
    ],
)
def test_an_exclusive_option_is_not_picked_with_another(question):
    study = survey(4, [{"text": "?", "type": "multi", **question}])
    results, _ = run(study, "out", lambda request: "Yes")
    assert set(results.answers()["q1"]) == {"Cat; Dog"}


def test_an_empty_exclusive_makes_every_option_an_ordinary_one():
    question = {"type": "multi", "options": ["Tea", "Nothing"], "exclusive": []}
    found, _ = ask(question, lambda request: "Yes")
    assert found["options"]["Nothing"]["share"] == 1


def test_a_run_says_how_it_read_each_scale_before_any_call():
    questions = [
        {"id": "new", "text": "?", "options": [*UNIQUE[::2], "N/A"], "ordinal": True},
        {"id": "taste", "text": "?", "options": UNCLEAR, "ordinal": True, "rows": ["Tea", "Jam"]},
    ]
    said = cli("run", write_study(Path(), survey(2, questions)), "--offline").stderr
    assert (
        "Question “new”: a scale, from the top down: “Extremely unique”, “Somewhat unique”, "
        "“Not at all unique”. Not on the scale: “N/A”. Question “taste”: a scale from “Bland” to "
        "“Moreish”. It is not plain which end is the top, so top and bottom two are left out. Add "
        "`best: Bland` or `best: Moreish`"
    ) in " ".join(said.split())


# Experiments


def experiment(options, **settings):
    stimuli = {"new": "New tea.", "old": "Old tea."}
    return townhall.Experiment(people=people(4), stimuli=stimuli, options=options, **settings)


@pytest.mark.parametrize(
    "options",
    [UNIQUE, ["4 - Poor", "3", "2", "1 - Excellent"], ["Não sei", "Ruim", "Bom", "Ótimo"]],
)
def test_an_experiment_reads_its_scale_by_the_same_rule(options):
    def script(request):
        return options[-1] if "New tea" in request.text else options[1]

    results, _ = run(experiment(options, reasons=0), "out", script)
    assert results.summary["scores"]["new"]["score"] == 1


def test_an_experiment_that_was_scored_upside_down_is_turned_round_in_its_report():
    def script(request):
        return UNIQUE[-1] if "New tea" in request.text else UNIQUE[0]

    found = run_with_first_step_as_top(experiment(UNIQUE, reasons=0), script)
    assert [found["scores"][id_]["score"] for id_ in ("new", "old")] == [1, 0]


def test_an_experiment_with_no_plain_direction_loads_but_does_not_run():
    study = load("kind: experiment\npeople: [{age: 3}]\nstimuli: [a, b]\noptions: [Bad, Meh, Wow]")
    with pytest.raises(townhall.InputError, match=r"line 4: it is not plain .* `best: Wow`"):
        run(study, "out")


def test_a_meetings_test_needs_a_plain_direction_too():
    deliverable = {"fields": {"idea": "text"}, "count": 2, "test": {"options": UNCLEAR}}
    study = townhall.Discussion(people=people(2), topic="Tea", deliverable=deliverable)
    with pytest.raises(townhall.InputError, match="not plain which end"):
        run(study, "out")


# Piping

BRAND = {"id": "b", "text": "Brand?", "options": ["Acme", "Zest", "None of these"]}


def by_age(request):
    """Ages 20, 21 and 22 use Acme, Zest and neither. Then all pick their own brand if they can."""
    own = BRAND["options"][age(request) - 20]
    if not request.options:
        return "Because."
    if "Yes" in request.options:
        return "Yes" if f'"{own}"' in request.text else "No"
    return own if own in request.options else min(request.options)


def test_a_piped_option_is_shown_in_each_persons_words_and_tallied_as_written():
    questions = [
        BRAND,
        {"id": "next", "text": "Next?", "options": ["{b}", "Other"]},
        {"id": "why", "text": "Why {next}?", "only_if": {"next": "{b}"}},
    ]
    results, requests = run(survey(3, questions), "out", by_age)
    assert not any("{" in request.text for request in requests)
    assert list(results.answers()["next"]) == ["Acme", "Zest", ""]
    assert results.summary["questions"]["next"]["options"]["{b}"]["share"] == 1
    assert sum("Why Zest?" in request.text for request in requests) == 1


@pytest.mark.parametrize("form", ["single", "multi", "rank"])
def test_a_piped_option_that_is_empty_or_repeats_another_is_not_shown(form):
    questions = [
        BRAND,
        {"id": "next", "text": "?", "type": form, "options": ["{b}", "Zest", "Tea"]},
    ]
    results, _ = run(survey(3, questions), "out", by_age)
    shares = results.summary["questions"]["next"]["options"]
    assert [shares[option]["share"] for option in ("{b}", "Zest")] == pytest.approx(
        [1 / 3, 1 / 3], abs=1e-5
    )


@pytest.mark.parametrize("way", ["stated", "similarity", "anchored"])
def test_traits_are_piped_into_options_in_every_way_of_asking(way):
    question = {"text": "?", "options": ["At {age}", "Later"]}
    results, _ = run(survey(1, [question], asking=way), "out")
    assert results.answers()["q1"][0] in ("At 20", "Later")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("questions: [{id: brand, text: A}, {text: B, options: ['{brnad}', X]}]", "mean 'brand'"),
        ("questions: [{text: B, options: ['{b}', X]}, {id: b, text: A}]", "not been asked yet"),
        (
            "questions: [{id: b, text: A, type: multi, options: [X, Y]},"
            " {text: B, options: ['{b}', Z]}]",
            "can have several answers",
        ),
        ("topic: Tea\npoll: [{text: A, options: ['{age}', X]}]", "nothing can be piped"),
        ("stimuli: [a, b]\noptions: [Bad, 'Good at {age}']", "nothing can be piped"),
    ],
)
def test_piping_is_refused_where_it_cannot_work(settings, message):
    kind = {"q": "survey", "t": "discussion", "s": "experiment"}[settings[0]]
    with pytest.raises(townhall.InputError, match=message):
        run(load(f"kind: {kind}\npeople: [{{age: 3}}, {{age: 4}}]\n{settings}"), "out")
