"""Ways to damage a file. Each takes a `random.Random` and the file's bytes, and returns other bytes.

Those that know a format's structure keep its syntax, and so get past the first checks to the later ones.
"""

import contextlib
import copy
import json
import re
import struct

import onnx
import onnx_files
from piragua.ir.core.definition import REGISTRY
from piragua.ir.core.types import SHORT_NAMES

SMALL = [0, 1, 2, 3, 4, 5, 7, -1, -2, -3, 17, 64]
LARGE = [1000, 10**5, 10**7, 2**31 - 1, 2**31, 2**32 + 1, 2**40, 2**62, 2**63 - 1, 2**63, 2**64, 10**40]
FLOATS = [0.0, -0.0, 0.5, -1.5, 1e-320, 1e9, 1e39, 1e308, float("inf"), -float("inf"), float("nan")]
WORDS = ["", "NHWC", "NCDHW", "SAME", "avg", "ij,jk->ik", "ii,->", '%s{0}\n"\\', "\udc80", *SHORT_NAMES]
DIMS = ["n", "$n", "n*n*n*n", "n - 9", "-n", "n//0", "8//n", "min(n, 2)", "broadcast(n, 3)", "4611686018427387904*n"]
OPS = sorted(REGISTRY)

_NUMBER = r"(?<![\w%.])-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = r'"(?:[^"\\\n]|\\.)*"|[%$@\w.]+|\S'


def integer(random):
    return random.choice(SMALL) if random.random() < 0.6 else random.choice(LARGE) * random.choice([1, 1, 1, -1])


def of_bytes(random, content):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 8])):
        # Headers come first, and a change among a tensor's elements tells little.
        start = random.randrange(min(len(content), random.choice([48, 1 << 30])) + 1)
        end = start + random.choice([1, 1, 4, 8, 64])
        word = (integer(random) % 2**64).to_bytes(8, "little")[: end - start]
        varint = b"\xff" * random.randrange(10) + b"\x01"
        content[start:end] = random.choice([b"", word, word, varint, random.randbytes(1), content[start:end] * 2])
    return bytes(content[: random.randrange(len(content) + 1)] if random.random() < 0.1 else content)


def _places(tree, path=()):
    """Each container and key in a JSON tree, with the keys that lead to it."""
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key, path
        yield from _places(tree[key], (*path, key))


def _similar(random, value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return integer(random) if isinstance(value, int) or random.random() < 0.3 else random.choice(FLOATS)
    if isinstance(value, str) and re.fullmatch(r"1\.(?!a_)\w+", value):
        return "1." + random.choice(OPS).partition(".")[2] + random.choice(["", "", "_"])
    if isinstance(value, list):
        return random.choice([value[1:], value[:-1], value + value[-1:], value[::-1], value * 20, []])
    return random.choice(WORDS)


def _change_tree(random, tree):
    places = list(_places(tree))
    if random.random() < 0.85:  # most of a Paddle file is declared types and notes, which are not read
        places = [place for place in places if {"TT", "OA"}.isdisjoint(place[2]) and place[1] != "N"] or places
    if not places:
        return
    values = [place for place in places if place[1] in ("D", "%") or place[2][-1:] in [("D",), ("shape",)]]
    holder, key, _ = random.choice(values if values and random.random() < 0.7 else places)
    other_holder, other_key, _ = random.choice(places)
    if (draw := random.random()) < 0.75:
        holder[key] = copy.deepcopy(_similar(random, holder[key]))
    elif draw < 0.92:
        holder[key] = copy.deepcopy(random.choice([other_holder[other_key], None, [], {}, [[]], "", 0.5, True]))
    else:
        del holder[key]


def of_json(random, content):
    tree = json.loads(content)
    for _ in range(random.choice([1, 1, 2, 3])):
        _change_tree(random, tree)
    return json.dumps(tree).encode()


def _replace(random, text, pattern, replacement, everywhere=False):
    """`replacement` gets the text of one match, and that of another."""
    if not (matches := list(re.finditer(pattern, text))):
        return text
    match = random.choice(matches)
    new = str(replacement(match[0], random.choice(matches)[0]))
    if everywhere:
        return re.sub(pattern, lambda each: new if each[0] == match[0] else each[0], text)
    return text[: match.start()] + new + text[match.end() :]


def _with_attribute(random, call):
    """Defaults are not printed, so no change of what is written would reach them."""
    name, _, rest = call.partition("(")
    if name not in REGISTRY or not REGISTRY[name].attributes:
        return call
    numbers = [integer(random) for _ in range(random.randrange(5))]
    value = random.choice([integer(random), numbers, random.choice(FLOATS), "true", json.dumps(random.choice(WORDS))])
    entry = f"{random.choice(list(REGISTRY[name].attributes))} = {value}"
    return f"{call}{entry}, " if rest.endswith("{") else f"{call} {{{entry}}}"


def _change_text(random, text):
    def any_of(*choices):
        return lambda old, other: random.choice([other, *choices])

    def whole(old, other):
        return integer(random)

    changes = [
        *[(_NUMBER, whole, False), (_NUMBER, whole, True)] * 3,
        (_NUMBER, any_of(*FLOATS, *DIMS), random.random() < 0.5),
        (r"(?<=[\[ (])\$?[a-z]\w*(?=[,\])])", any_of(*DIMS, 1, 3), random.random() < 0.5),
        (r"binds\([^)]*\)", any_of("", "binds(n)", "binds(u, u)"), False),
        (r"%\w+(?=[,\])])", any_of("none", "[]"), False),
        (r'"[^"\n]*"', any_of(*map(json.dumps, WORDS)), random.random() < 0.5),
        (r"\b(?:bool|[uif]\d+|bf16)(?=\[)", any_of(*SHORT_NAMES.values()), random.random() < 0.5),
        (r"\b[a-z_]+\.\w+", any_of(*random.sample(OPS, 4)), False),
        *[(r"\b[a-z_]+\.\w+\([^()]*\)(?: \{)?", lambda old, other: _with_attribute(random, old), False)] * 2,
        (r"\[[^][]*\]", lambda old, other: random.choice([other, "[]", f"[{old}]", f"{old[:-1]}, {other[1:]}"]), False),
        (r"\w+ = (?:\[[^][]*\]|[^,{}\n]*), ", any_of(""), False),
        (r".*\n", lambda old, other: random.choice(["", other, old + other, other + old]), False),
        (_TOKEN, any_of("", "(" * 200, "region() {", "@gpu:0"), False),
    ]
    return _replace(random, text, *random.choice(changes))


def of_text(random, content):
    text = content.decode()
    if random.random() < 0.8:  # else most changes end at the first written type
        text = re.sub(r" : (?:(?:array<[^>]*>|\w+\[[^]]*\](?:@cpu)?)(?:, )?)+", "", text)
    for _ in range(random.choice([1, 1, 2, 3])):
        text = _change_text(random, text)
    return text.encode()


def of_safetensors(random, content):
    (length,) = struct.unpack_from("<Q", content)
    header = json.loads(content[8 : 8 + length])
    if "__metadata__" in header and random.random() < 0.5:
        metadata = header["__metadata__"]
        metadata["piragua.program"] = of_text(random, metadata["piragua.program"].encode()).decode()
    elif random.random() < 0.3 and (tensors := [entry for entry in header.values() if "dtype" in entry]):
        random.choice(tensors)["dtype"] = random.choice(["BOOL", "U32", "I32", "BF16", "F8_E4M3", "F4", "C64"])
    else:
        _change_tree(random, header)
    encoded = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded)) + encoded + content[8 + length :]


def _fields(message):
    """Each field that is set, with its message, in a tree of protobuf messages."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from _fields(inner)


def _entry_for(random, field, kin):
    """`kin` are the entries that this field has anywhere in the file."""
    if field.message_type or (kin and random.random() < 0.4):
        return random.choice(kin)
    if field.enum_type:
        return random.choice(field.enum_type.values).number
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return random.choice(FLOATS)
    if field.type == field.TYPE_BYTES:
        return of_bytes(random, random.choice(kin or [b""]))
    if field.name == "op_type":
        return random.choice(onnx_files.op_names())
    if field.type == field.TYPE_STRING:
        return random.choice([*WORDS, "../model.onnx", "-1", "9" * 30]).encode(errors="replace").decode()
    return integer(random)


def _change_message(random, root):
    places = list(_fields(root))
    message, field = random.choice(places)
    if random.random() < 0.1:
        field = random.choice([each for each in message.DESCRIPTOR.fields if not each.message_type] or [field])
    entries = (getattr(holder, field.name) for holder, other in places if other is field)
    kin = [each for entry in entries for each in (entry if field.is_repeated else [entry])]
    entry, own = copy.deepcopy(_entry_for(random, field, kin)), getattr(message, field.name)
    with contextlib.suppress(ValueError):  # an integer that the field cannot hold
        if field.is_repeated:
            place = random.randrange(len(own) + 1)
            del own[place : place + random.choice([0, 1, 1])]
            if random.random() < 0.8:
                own.insert(place, entry)
        elif random.random() < 0.15:
            message.ClearField(field.name)
        elif field.message_type:
            own.CopyFrom(entry)
        else:
            setattr(message, field.name, entry)


def of_onnx(random, content):
    model = onnx.ModelProto.FromString(content)
    for _ in range(random.choice([1, 1, 2, 4])):
        if (part := random.choice([model, model.graph, *model.graph.node[:1] * 2])).ListFields():
            _change_message(random, part)
    return model.SerializeToString()


BY_SUFFIX = {
    ".onnx": of_onnx,
    ".onnx_data": of_bytes,
    ".json": of_json,
    ".pdiparams": of_bytes,
    ".pir": of_text,
    ".piragua": of_safetensors,
    ".safetensors": of_safetensors,
}
