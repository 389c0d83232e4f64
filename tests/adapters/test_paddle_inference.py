"""Scripts in the forms that Paddle Inference's manual gives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import piragua as pg
import pytest
from paddle_files import EXPECTED, X, write_model
from piragua.adapters import paddle_inference as inference


@pytest.fixture
def files(tmp_path):
    write_model(tmp_path)
    (program,), (weights,) = tmp_path.glob("*.json"), tmp_path.glob("*.pdiparams")
    return program, weights


def through_handles(predictor, x):
    handle = predictor.get_input_handle(predictor.get_input_names()[0])
    handle.reshape(x.shape)
    handle.copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def from_memory(program, weights):
    config, contents = inference.Config(), (program.read_bytes(), weights.read_bytes())
    config.set_model_buffer(contents[0], len(contents[0]), contents[1], len(contents[1]))
    assert config.model_from_memory()
    return config


def one_file_at_a_time(program, weights):
    config = inference.Config()
    config.set_prog_file(str(program))
    config.set_params_file(str(weights))
    return config


@pytest.mark.parametrize(
    "config_of",
    [
        lambda program, weights: inference.Config(str(program), str(weights)),
        lambda program, weights: inference.Config(str(program.parent)),
        lambda program, weights: inference.Config(str(program.parent), program.stem),
        lambda program, weights: inference.Config(program, weights.rename(weights.with_name("other"))),
        lambda program, weights: inference.Config(inference.Config(program, weights)),
        one_file_at_a_time,
        from_memory,
    ],
)
def test_each_way_to_name_a_model(files, config_of):
    np.testing.assert_array_equal(through_handles(inference.create_predictor(config_of(*files)), X), EXPECTED)


def test_named_weights_are_never_swapped_for_those_beside_the_program(files):
    with pytest.raises(pg.Error, match="missing"):
        inference.create_predictor(inference.Config(files[0], files[1].with_name("missing")))


def test_handles_copy_and_stay_valid(files):
    predictor, x = inference.create_predictor(inference.Config(*files)), np.concatenate([X, X])
    given, result = predictor.get_input_handle("x"), predictor.get_output_handle("fetch_name_0")
    assert (given.shape(), given.type()) == ([-1, 1, 4, 4], inference.DataType.FLOAT32)
    with pytest.raises(pg.Error, match="'x' holds nothing"):
        predictor.run()
    given.copy_from_cpu(x)
    x[:] = 0
    predictor.run()
    result.copy_to_cpu()[:] = 0
    predictor.try_shrink_memory()
    assert result.shape() == [2, 1, 2, 2]
    np.testing.assert_array_equal(result.copy_to_cpu(), np.concatenate([EXPECTED, EXPECTED]))


def test_a_run_with_a_list(files):
    predictor = inference.create_predictor(inference.Config(*files))
    np.testing.assert_array_equal(predictor.run([X])[0].numpy(), EXPECTED, strict=True)
    with pytest.raises(pg.Error, match="was given 2"):
        predictor.run([X, X])


def test_the_predictors_of_a_pool_run_side_by_side(files):
    pool = inference.PredictorPool(inference.Config(*files), 3)

    def work(index):
        return [len(through_handles(pool.retrieve(index), X.repeat(index + 1, 0))) for _ in range(50)]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(work, range(3))) == [[1] * 50, [2] * 50, [3] * 50]


def test_switches_that_only_tune_are_accepted(files):
    config = inference.Config(*files)
    config.enable_memory_optim()
    config.delete_pass("conv_bn_fuse_pass")
    config.enable_mkldnn()
    config.switch_ir_optim(False)
    config.enable_use_gpu(100, 1)
    assert (config.onednn_enabled(), config.ir_optim(), config.use_gpu(), config.gpu_device_id()) == (1, 0, 1, 1)
    config.disable_gpu()
    config.set_cpu_math_library_num_threads(3)
    predictor = inference.create_predictor(config)
    assert predictor._executor._options["threads"] == 3
    np.testing.assert_array_equal(through_handles(predictor, X), EXPECTED)
    assert not hasattr(config, "enable_everything")


@pytest.mark.parametrize(
    "switch",
    [
        lambda config: config.enable_mkldnn_bfloat16(),
        lambda config: config.enable_xpu(),
        lambda config: config.enable_use_gpu(100, 0, inference.PrecisionType.Half),
        lambda config: config.enable_tensorrt_engine(precision_mode=inference.PrecisionType.Int8),
    ],
)
def test_a_switch_that_would_change_results_is_an_error(switch):
    with pytest.raises(pg.Error, match="cannot be honoured"):
        switch(inference.Config())
