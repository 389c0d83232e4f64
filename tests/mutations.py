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
from piragua.frontend.formats.paddle.legacy.description import ATTRIBUTE_FIELDS
from piragua.frontend.formats.paddle.legacy.ops import RULES
from piragua.frontend.formats.paddle.schema import message_classes
from piragua.ir.core.definition import REGISTRY
from piragua.ir.core.types import SHORT_NAMES

SMALL = [0, 1, 2, 3, 4, 5, 7, -1, -2, -3, 17, 64]
LARGE = [1000, 10**5, 10**7, 2**31 - 1, 2**31, 2**32 + 1, 2**40, 2**62, 2**63 - 1, 2**63, 2**64, 10**40]
FLOATS = [0.0, -0.0, 0.5, -1.5, 1e-320, 1e9, 1e39, 1e308, float("inf"), -float("inf"), float("nan")]
WORDS = ["", "NHWC", "NCDHW", "SAME", "avg", "ij,jk->ik", "ii,->", '%s{0}\n"\\', "\udc80", *SHORT_NAMES]
DIMS = ["n", "$n", "n*n*n*n", "n - 9", "-n", "n//0", "8//n", "min(n, 2)", "broadcast(n, 3)", "4611686018427387904*n"]
OPS = sorted(REGISTRY)
LEGACY_OPS = sorted(RULES) + ["assign", "conditional_block", "feed", "fetch", "recurrent", "select_input", "while"] * 8
NOTES = (b"op_", b"with_quant_attr", b"use_", b"mkldnn")  # the attributes of a legacy op that are never read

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


def _legacy_value(random, field, names):
    if field.startswith(("int", "block")):
        half = 2**63 if field.startswith("int64") else 2**31
        return (integer(random) + half) % (2 * half) - half
    words = [word.encode(errors="surrogateescape") for word in WORDS]
    return random.choice({"flo": FLOATS + SMALL, "fla": [False, True], "tex": words, "var": names}[field[:3]])


def _change_list(random, entries, new):
    """`new` makes an entry."""
    old, position = list(entries), random.randrange(len(entries) + 1)
    changed = [[*old[:position], new(), *old[position + 1 :]]] * 5 + [old[1:], [*old, new()], old[::-1], old * 20, []]
    entries[:] = random.choice(changed)


def _change_attribute(random, attribute, names):
    if random.random() < 0.15:
        attribute.kind = random.randrange(len(ATTRIBUTE_FIELDS) + 1)
    field = ATTRIBUTE_FIELDS[attribute.kind % len(ATTRIBUTE_FIELDS)]
    if field.startswith("scalar"):
        scalar = attribute.scalar if field == "scalar" else attribute.scalars.add()
        scalar.kind, scalar.int64 = random.randrange(5), _legacy_value(random, "int64", names)
        scalar.float64 = random.choice(FLOATS)
    elif field.endswith("s"):
        _change_list(random, getattr(attribute, field), lambda: _legacy_value(random, field, names))
    else:
        setattr(attribute, field, _legacy_value(random, field, names))


def _change_variable(random, variable, names):
    tensor = variable.type.dense.tensor
    if (draw := random.random()) < 0.6:
        _change_list(random, tensor.dims, lambda: _legacy_value(random, "int64", names))
    elif draw < 0.8:
        tensor.element_type = random.randrange(26)
    elif draw < 0.9:
        variable.type.kind, variable.persistable = random.choice([7, 8, 13]), random.random() < 0.3
    else:
        variable.name = random.choice([*names, b"../model.pdmodel", b"\xff"])


def _change_legacy_program(random, program):
    blocks = [block for block in program.blocks if block.ops]
    variables = [variable for block in program.blocks for variable in block.variables]
    block, names = random.choice(blocks), [variable.name for variable in variables]
    inner = [op for op in block.ops if op.type not in (b"feed", b"fetch", b"scale")]
    op = random.choice(inner if inner and random.random() < 0.9 else block.ops)
    attributes = [attribute for attribute in op.attributes if not attribute.name.startswith(NOTES)]
    fed = {name for each in block.ops if each.type == b"feed" for slot in each.outputs for name in slot.variables}
    if (draw := random.random()) < 0.45 and attributes:
        _change_attribute(random, random.choice(attributes), names)
    elif draw < 0.5 and attributes:
        op.attributes.remove(random.choice(attributes))
    elif draw < 0.65:
        slot = random.choice([*op.inputs, *op.inputs, *op.outputs] or [op.inputs.add(name=b"X")])
        _change_list(random, slot.variables, lambda: random.choice(names))
    elif draw < 0.82:
        _change_variable(random, random.choice([each for each in variables if each.name in fed] + variables[:3]), names)
    elif draw < 0.92:
        op.type = random.choice(LEGACY_OPS).encode()
    elif draw < 0.97:
        random.choice(blocks).ops.insert(random.randrange(len(block.ops)), op)
    else:
        program.version.number = random.choice([0, 1_008_000, 3_000_000])


def of_legacy_program(random, content):
    program = message_classes()["Program"].FromString(content)
    for _ in range(random.choice([1, 1, 2, 3])):
        _change_legacy_program(random, program)
    return program.SerializeToString()


BY_SUFFIX = {
    ".onnx": of_onnx,
    ".onnx_data": of_bytes,
    ".json": of_json,
    ".pdiparams": of_bytes,
    ".pdmodel": of_legacy_program,
    ".pir": of_text,
    ".piragua": of_safetensors,
    ".safetensors": of_safetensors,
}
