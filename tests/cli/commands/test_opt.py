import re
from pathlib import Path

import llvmlite.binding as llvm
import piragua as pg
import pytest
from paddle_files import EXPECTED


def test_by_default_it_prints_the_kernel_program(piragua):
    assert piragua("opt model").out == f"{pg.Executor(pg.load('model')).kernel_program}\n"
    assert "at op 5 of inference.json" in piragua("opt model --locations").out


@pytest.mark.parametrize(
    ("options", "has", "lacks"),
    [
        ("--after load", "pd_op.full_int_array", "cinn_op"),
        ("--after clean-up", "pd_op.pool2d", "pd_op.full_int_array"),
        ("--after group_primitives", "cinn_op.group", "cinn_op.fusion"),
        ("--after split/split_groups", "cinn_op.fusion", "jit_kernel"),
        ("--check", "accuracy_check", "cinn_op.fusion"),
        ("--no-cinn", ")@cpu {kernel_size", "cinn"),
        ("--passes drop-dead-ops", "pd_op.pool2d", "pd_op.full_int_array"),
        ("--passes merge_duplicates", "pd_op.full_int_array", "cinn_op"),
        ("--passes 'decompose, group, dissolve'", "cinn_op.", "cinn_op.group"),
    ],
)
def test_each_stage_prints_and_runs_again(piragua, options, has, lacks):
    text = piragua(f"opt model {options}").out
    assert has in text
    assert lacks not in text
    assert piragua(f"opt model {options} --out stage.pir").out == ""
    assert Path("stage.pir").read_text() == text
    assert piragua("replay stage.pir --feed in.npz --json").json["fetches"][0]["first"] == EXPECTED.ravel().tolist()


def test_after_each_follows_the_list(piragua):
    listed = [step["name"] for step in piragua("opt --list --json").json["passes"]]
    assert re.findall("^# after (.*)", piragua("opt model --print-after-each").out, re.MULTILINE) == listed
    document = piragua("opt model --print-after-each --json").json
    assert [step["name"] for step in document["passes"]] == listed
    assert document["passes"][-1]["text"] == document["text"] != document["passes"][0]["text"]
    assert any(row.startswith("split split_groups") for row in piragua("opt --list").rows)


def test_any_pass_may_run_alone(piragua):
    for step in piragua("opt --list --check --json").json["passes"]:
        assert "pd_op.fetch" in piragua(f"opt model --passes {step['name']}").out


def test_emit_llvm(piragua):
    source = piragua("opt model --emit llvm").out
    module = llvm.parse_assembly(source)
    module.verify()
    assert any(not function.is_declaration for function in module.functions)
    piragua("opt model --emit llvm --out model.ll")
    assert Path("model.ll").read_text().strip() == source.strip()


def test_a_gpus_program_and_source_need_no_gpu(piragua, refused, mixed_places):
    text = piragua("opt mixed.pir --place gpu:0").out
    assert (text.count("memcpy_h2d"), text.count("jit_kernel")) == (1, 1)
    assert "memcpy" not in piragua("opt mixed.pir").out
    source = piragua("opt mixed.pir --emit cuda").out
    assert "__global__" in source
    assert piragua("opt mixed.pir --emit cuda --place gpu:1").out == source
    for command in ("replay mixed.pir --random", "batch model . results"):
        refused(f"{command} --place gpu:0", "needs CuPy")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a PROGRAM"),
        ("model --after polish", "no pass or stage 'polish' here; there are: clean_up, "),
        ("model --no-cinn --after group", "no pass or stage 'group'"),
        ("model --passes simplify,polish", "no pass or stage 'polish'"),
        ("model --emit cuda --place cpu", "does not go with"),
        ("model --emit llvm --place gpu:0", "does not go with"),
        ("model --emit llvm --after group", "takes no option that chooses passes"),
        ("model --place gpu", "a place is"),
        ("model --out model.txt", "must end in .pir"),
        ("model --out kernels.piragua", "as it was before compiling"),
    ],
)
def test_bad_input(refused, line, message):
    refused(f"opt {line}", message)
