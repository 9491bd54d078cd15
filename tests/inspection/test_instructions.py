import gc
import sys
import weakref

from tinygrad_edu.inspection.instructions import instruction_at, loops_of, once_per_code


def test_a_call_is_one_instruction_before_and_after_python_specialises_it():
    def offset_of_the_caller(_):
        return sys._getframe(1).f_lasti

    def calling():
        return offset_of_the_caller(0), next(map(offset_of_the_caller, [0]))

    for offsets in zip(*[calling() for _ in range(100)], strict=True):
        first, *later = (instruction_at(calling.__code__, offset) for offset in offsets)
        assert first.opname == "CALL"
        assert later == [first] * 99


def test_a_handler_that_jumps_back_is_no_loop():
    def program(xs):
        for x in xs:
            while x:
                x -= 1
            print(x)
        try:
            xs = len(xs)
        except TypeError:
            xs = 0
        return [xs, abs(xs), -xs] if xs else None

    assert [label for _, _, label in loops_of(program.__code__)] == ["for x", "while"]


def test_code_is_read_once_and_the_result_goes_with_it():
    read, code = once_per_code(lambda code: set(code.co_names)), compile("a + b", "<cell>", "eval")
    result = weakref.ref(read(code))
    assert read(code) is result()
    del code
    gc.collect()
    assert result() is None


def test_a_loop_that_ends_another_is_inside_it_and_a_continue_is_no_loop():
    def program(xs, ys):
        for x in xs:
            print(x)
            for y in ys:
                print(y)
                while y:
                    y -= 1
                    if y == x:
                        continue
                    print(y)

    starts, ends, labels = zip(*loops_of(program.__code__), strict=True)
    assert labels == ("for x", "for y", "while")
    assert (sorted(starts), sorted(ends, reverse=True)) == ([*starts], [*ends])
