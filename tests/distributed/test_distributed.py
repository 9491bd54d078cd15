"""Several processes train as one does, and whatever goes wrong in one of them ends them all."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.lessons.test_programs import LESSONS
from tinygrad_edu import distributed
from tinygrad_edu.distributed.processes import THREAD_COUNTS

from . import training
from .running import mpiexec, needs_mpi

START = """
import os, sys, time
import numpy as np
import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.distributed import average_gradients, broadcast, rank, size
w = tg.Tensor([1.0, 2.0], requires_grad=True)
"""


@needs_mpi
@pytest.mark.parametrize("count", [2, 3, 4])
def test_uneven_shares_give_the_weights_of_one_process(count, tmp_path):
    done = mpiexec(count, training.__file__, tmp_path)
    assert done.returncode == 0, done.stderr
    alone = training.train("eager", 0, 1)
    for way in training.WAYS:
        first, *others = (dict(np.load(tmp_path / f"{way}-{rank}.npz")) for rank in range(count))
        for name, expected in alone.items():
            np.testing.assert_allclose(first[name], expected, rtol=0, atol=1e-9, err_msg=name)
            assert all(np.array_equal(other[name], first[name]) for other in others)


@needs_mpi
def test_every_dtype_is_sent_and_a_gradient_that_nobody_has_stays_none():
    program = """
norm = nn.BatchNorm1d(2)
for _ in range(rank() + 1):
    norm(np.eye(2) * (rank() + 1))
optimizer = tg.optim.SGD([w], lr=rank() + 1)
tensors = [tg.Tensor(np.eye(2, 3).T * (rank() + 1), True, dtype=t) for t in "efd"]
mask = tg.Tensor(rank() == 0)
for each in norm, optimizer, [*tensors, mask]:
    broadcast(each)
assert (norm.num_batches_tracked.item(), optimizer.lr, mask.item()) == (1, 1, True)
assert np.allclose(norm.running_mean.numpy(), 0.05)
for t in tensors:
    t.grad = t.numpy() * (rank() + 1)
average_gradients([w, *tensors, *tensors], weight=[3, 1][rank()])
assert w.grad is None
for t in tensors:
    np.testing.assert_array_equal(t.grad.numpy(), np.eye(3, 2, dtype=t.dtype) * 1.25, strict=True)
w.grad = [np.nan if rank() else 5.0, 6.0]
average_gradients([w], weight=1 - rank())
assert w.grad.tolist() == [5, 6]
for value in 1 + 1e-6 * rank(), np.inf, np.nan:  # neither rounding nor a blow-up is a slip
    average_gradients([tg.Tensor([value], True)])
time.sleep(0.3 * rank())  # a process may go on alone once the exchanges are over
"""
    done = mpiexec(2, "-c", START + program)
    assert (done.returncode, done.stderr) == (0, "")


@needs_mpi
def test_jit_never_skips_an_exchange():
    program = """
optimizer = tg.optim.SGD([w], lr=1)
@tg.jit
def step(x):
    optimizer.zero_grad()
    (w * x).sum().backward()
    tg.distributed.average_gradients([w])
    optimizer.step()
for i in range(40):
    step(np.full(2, 2.0 * i * rank()))  # in process 0, each call is just like the last
assert w.tolist() == [1 - sum(range(40)), 2 - sum(range(40))], w
"""
    done = mpiexec(2, "-c", START + program)
    assert done.returncode == 0, done.stderr


FAILURES = {
    "exception": ("1 / (rank() - 1)", "ZeroDivisionError: division by zero"),
    "exception, others busy": ("1 / (rank() - 1); time.sleep(600)", "so all are stopped"),
    "exit": ("rank() == 1 and sys.exit()", "Process 1 has ended, while process"),
    "exit with a message": ("rank() == 1 and sys.exit('no data here')", "no data here"),
    "killed": ("rank() == 1 and os.kill(os.getpid(), 9)", "Killed"),
    "exception before joining": ("1 / (int(os.environ['PMI_RANK']) - 1)", "ZeroDivisionError"),
    "exit before joining": (
        "tg.distributed.processes.SECONDS_TO_JOIN = 2\n"
        "os.environ['PMI_RANK'] == '1' and sys.exit()",
        "in _wait_for_all_processes_to_join",
    ),
    "shapes": (
        "broadcast(nn.Linear(2, 3) if rank() else nn.Linear(3, 2))",
        "process 0 has tensor weight of shape (2, 3) in float32, where process 1 has tensor "
        "weight of shape (3, 2) in float32",
    ),
    "frozen": ("w.requires_grad = rank() < 2", "where process 2 has nothing more"),
    "calls": ("rank() or broadcast([w])", "has broadcast, where process 1 has average_gradients"),
    "no broadcast": ("average_gradients(nn.Linear(2, 3).parameters())", "has other weights than"),
    "step before the mean": (
        "(w * rank()).sum().backward(); tg.optim.SGD([w], lr=0.1).step()",
        "has other weights than process 0",
    ),
    "no examples": ("average_gradients([w], 0)", "Every process has weight=0"),
}


@needs_mpi
@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_in_one_process_ends_all_with_its_message(name):
    line, message = FAILURES[name]
    done = mpiexec(3, "-c", f"{START}{line}\naverage_gradients([w])\nprint('went on')")
    assert done.returncode != 0
    assert message in done.stdout + done.stderr
    assert "went on" not in done.stdout


@needs_mpi
def test_without_mpi4py_it_does_not_train_several_copies():
    done = mpiexec(2, "-c", f"{START}sys.modules['mpi4py'] = None\nprint(size())")
    assert done.returncode != 0
    assert "It comes with the `mpi` extra" in done.stderr


@needs_mpi
def test_nor_under_the_mpiexec_of_another_mpi():
    environment = os.environ | {"OMPI_COMM_WORLD_SIZE": "2"}
    command = [sys.executable, "-c", f"{START}size()"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90)
    assert "each process would train alone" in done.stderr


@needs_mpi
def test_the_processes_share_the_cores():
    program = """
import threadpoolctl
def threads():
    return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
alone = threads()
size()
import scipy.linalg  # which has a BLAS of its own
assert threads() <= max(os.cpu_count() // 2, 1) and threads() <= alone
"""
    environment = {key: value for key, value in os.environ.items() if key not in THREAD_COUNTS}
    done = mpiexec(2, "-c", START + program, env=environment)
    assert done.returncode == 0, done.stderr


def test_without_mpiexec_there_is_one_process_and_no_need_of_mpi4py():
    program = "w.grad = [3.0, 4.0]; broadcast([w]); average_gradients([w], 5)\n"
    program += "print(rank(), size(), w.grad.tolist(), 'mpi4py' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", START + program], text=True)
    assert output.strip() == "0 1 [3.0, 4.0] False"


def test_bad_arguments_are_refused_in_one_process_too():
    w = tg.Tensor([1.0], requires_grad=True)
    for weight in -1, np.nan, np.inf, None, np.arange(3), "3":
        with pytest.raises(ValueError, match="number of examples"):
            distributed.average_gradients([w], weight)
    with pytest.raises(TypeError, match="another order in each process"):
        distributed.average_gradients({w})
    with pytest.raises(TypeError, match="Pass the model"):
        distributed.broadcast((model := tg.nn.Linear(1, 1)).state_dict())
    distributed.average_gradients(model.parameters(), tg.Tensor([True, True]).sum())
    used_up = tg.nn.Linear(1, 1).parameters()
    tg.optim.SGD(used_up, lr=0.1)
    with pytest.raises(ValueError, match="no parameters"):
        distributed.average_gradients(used_up)


@needs_mpi
def test_in_the_lesson_each_process_reaches_the_cost_of_the_whole_batch(tmp_path):
    done = mpiexec(
        3, LESSONS["many_processes"], cwd=tmp_path, env=os.environ | {"MPLBACKEND": "Agg"}
    )
    (whole,) = re.findall(r"the whole batch: cost (\S+)", done.stdout)
    assert re.findall(r"of 3, with 13[34] examples: cost (\S+)", done.stdout) == [whole] * 3
