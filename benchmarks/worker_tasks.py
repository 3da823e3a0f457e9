"""Model-written tasks for `workers.py`. Word a template or a prompt on others."""

AUTOPILOT_FILES = {
    "orders.csv": "id,customer,quantity,price\n1,Ana,3,4.50\n2,Ben,10,1.20\n3,Ana,1,19.99\n"
    "4,Cleo,7,2.35\n5,Ben,2,8.00\n6,Ana,5,0.99\n",
    "names.txt": "Zoe\nAdam\nMia\nAdam\nLiam\nZoe\nEve\n",
    "server.log": "09:00 INFO started\n09:01 ERROR disk full\n09:02 INFO retry\n"
    "09:03 WARN slow\n09:04 ERROR timeout\n09:05 INFO done\n09:06 ERROR disk full\n",
    "config.json": '{"host": "localhost", "port": 8000, "debug": true}\n',
    "temperatures.txt": "12.5\n14.1\n9.8\n17.3\n15.0\n11.2\n13.9\n",
    "story.txt": "the cat sat on the mat and the dog sat by the door until the rain stopped\n",
}
_NUMBER = 'Check: `assert float(open("{0}").read()) > 0`'
_IS = 'assert abs(float(open("{0}").read()) - {1}) < 0.011'


def _number(goal, file, value):
    return f"{goal} Write only the number to {file}. {_NUMBER.format(file)}", _IS.format(
        file, value
    )


AUTOPILOT = [
    _number("Find what Ana spent in orders.csv, as quantity times price.", "spent.txt", 38.44),
    _number("Count the lines of server.log that mention disk.", "disk.txt", 2),
    _number("Find the highest less the lowest in temperatures.txt.", "range.txt", 7.5),
    _number("Add up all the primes below 500.", "primes.txt", 21536),
    _number("Count the different words in story.txt.", "words.txt", 12),
    (
        "Write the names in names.txt to unique.txt, sorted, each once, one on a line. "
        'Check: `assert open("unique.txt").read().count("Zoe") == 1`',
        'assert open("unique.txt").read().split() == ["Adam", "Eve", "Liam", "Mia", "Zoe"]',
    ),
    (
        "In config.json, change the port to 9090 and keep the rest. "
        'Check: `assert "9090" in open("config.json").read()`',
        'import json\nassert json.load(open("config.json")) == '
        '{"host": "localhost", "port": 9090, "debug": True}',
    ),
    (
        "Write quantities.json, an object that gives each customer of orders.csv their total "
        'quantity. Check: `import json; assert "Ben" in json.load(open("quantities.json"))`',
        'import json\nassert json.load(open("quantities.json")) == '
        '{"Ana": 9, "Ben": 12, "Cleo": 7}',
    ),
    (
        "Write the most frequent word of story.txt, and nothing else, to top.txt.",
        'assert open("top.txt").read().strip() == "the"',
    ),
    (
        "- Copy the lines of server.log that have INFO to info.log. "
        'Check: `assert "ERROR" not in open("info.log").read()`\n'
        f"- Write only the number of lines in info.log to count.txt. {_NUMBER.format('count.txt')}",
        'assert open("info.log").read().count("INFO") == 3\n' + _IS.format("count.txt", 3),
    ),
]
"""The goals, and the hidden tests. A goal's own check is weaker: it never holds the answer."""

ENGINEER = [
    (
        "slugs.py",
        "`slug(title)` gives lower-case letters and digits, with one hyphen for each run of "
        "anything else, and none at either end.",
        ['slug("Hello, World!") == "hello-world"'],
        ['slug("  A  B--c ") == "a-b-c"', 'slug("Top 10") == "top-10"'],
    ),
    (
        "roman.py",
        "`from_roman(text)` gives the value of a Roman numeral.",
        ['from_roman("XIV") == 14'],
        ['from_roman("MCMXCIV") == 1994', 'from_roman("III") == 3'],
    ),
    (
        "runs.py",
        "`encode(text)` writes each run of one letter as its length and the letter. "
        "`decode(code)` undoes that.",
        ['encode("aaab") == "3a1b"', 'decode("2x1y") == "xxy"'],
        ['encode("") == ""', 'decode("12z") == "z" * 12'],
    ),
    (
        "brackets.py",
        "`balanced(text)` tells whether its (), [] and {} are properly nested. Other characters "
        "do not count.",
        ['balanced("a(b[c])") == True', 'balanced("(]") == False'],
        ['not balanced(")(")', 'not balanced("((")', 'balanced("")'],
    ),
    (
        "ranges.py",
        "`expand(text)` turns a list of pages and ranges into sorted numbers, each once.",
        ['expand("1-3,7") == [1, 2, 3, 7]'],
        ['expand("5,2-3,3") == [2, 3, 5]', 'expand("10") == [10]'],
    ),
    (
        "bills.py",
        "`split(cents, people)` gives a list of whole shares that add up to the bill. The first "
        "people pay any odd cents, one each.",
        ["split(100, 3) == [34, 33, 33]"],
        ["split(11, 4) == [3, 3, 3, 2]", "split(8, 2) == [4, 4]"],
    ),
    (
        "ordinals.py",
        "`ordinal(number)` writes a number with its English ending.",
        ['ordinal(2) == "2nd"', 'ordinal(11) == "11th"'],
        ['ordinal(113) == "113th"', 'ordinal(21) == "21st"', 'ordinal(103) == "103rd"'],
    ),
    (
        "stack.py",
        "The class `Stack` has `push(item)`, `pop()` and `size()`. "
        "`pop` gives None if it is empty.",
        [],
        ["Stack().pop() is None", "(s := Stack(), s.push(4), s.size(), s.pop())[2:] == (1, 4)"],
    ),
    (
        "prices.py",
        "Give `total` a second parameter, `discount`, in per cent and 0 by default.",
        ["total([10, 30], 25) == 30"],
        ["total([1, 2]) == 3", "cheapest([4, 2]) == 2"],
    ),
    (
        "words.py",
        "`count` must ignore letter case and punctuation.",
        ['count("Go, go!") == {"go": 2}'],
        ['count("A b. a?") == {"a": 2, "b": 1}'],
    ),
]
"""The file, what it is to do, the examples that are shown, and the hidden tests."""

ENGINEER_FILES = {
    "prices.py": "def total(prices):\n    return sum(prices)\n\n\n"
    "def cheapest(prices):\n    return min(prices)\n",
    "words.py": "def count(text):\n    counts = {}\n    for word in text.split():\n"
    "        counts[word] = counts.get(word, 0) + 1\n    return counts\n",
}

ROUTER_TABLE = (
    "product,region,units,price\nlamp,north,14,23.5\ndesk,south,3,149\nlamp,south,22,23.5\n"
    "chair,north,9,61.25\ndesk,north,5,149\nchair,south,17,61.25\nshelf,north,11,38\n"
)
ROUTER_REVIEW = "Maria Lopez at the Lisbon branch was rude, and my order came broken. Never again."
ROUTER_SPEECH = "The meeting is on Thursday."
ROUTER = [
    ("What is 48271 times 3917?", 189077507),
    ("What is the square root of 7569, divided by 3.2?", 27.1875),
    ("What day of the week is 100 days after 2026-02-11?", "friday"),
    ("How many days are there from 2023-11-19 to 2025-02-06?", 445),
    ("A parcel weighs 37 pounds. At 2.4 euros a kilogram, what does it cost?", 40.279),
    ("What is 451 degrees Fahrenheit in kelvin?", 505.93),
    ("What is the revenue, units times price, of all sales in the north?", 2043.25),
    ("Each lamp sold weighs 3 pounds. How many kilograms do all the lamps sold weigh?", 48.988),
    ("Is the review in review.txt positive or negative? Answer in one word.", "negative"),
    ("On what day is the meeting, by the recording note.wav?", "thursday"),
]

CHEMIST = [
    ("What is the molecular weight of ibuprofen?", 206.28),
    ("What is the molecular weight of CC(=O)Nc1ccc(OCC)cc1?", 179.22),
    ("What is the polar surface area of aspirin?", 63.6),
    ("What is the Tanimoto similarity of caffeine and theobromine?", None),
    ("How many rotatable bonds does CCCCOC(=O)c1ccc(O)cc1 have? Give the number alone.", 4),
    ("How many ester groups does triacetin have? Give the number alone.", 3),
    ("Which of thymol, eugenol and limonene is the heaviest? Give its name alone.", "eugenol"),
    ("How many millilitres does a well of the robot's reservoir hold? Give the number alone.", 15),
    (
        "Write a protocol that puts 120 microlitres from reservoir A2 into each of "
        "plate B1 and B2.",
        {("A2", "B1"): 120, ("A2", "B2"): 120},
    ),
    (
        "Write a protocol that makes 200 microlitres of a 1 in 4 dilution in plate C1, from the "
        "stock in reservoir A1 and the water in reservoir A2.",
        {("A1", "C1"): 50, ("A2", "C1"): 150},
    ),
]
"""The similarity is worked out by RDKit when the set is scored."""
