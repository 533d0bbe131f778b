"""Threads, forks, signals and the exit. Most of these run in a process of their own, which could hang."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from package import run_python, tessera
from plain_gpt2 import ids_of
from tiny_model import TinyModel


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(TinyModel(tmp_path_factory.mktemp("model"), vocab_size=50304, n_embd=8).folder)


def test_threads_share_a_tokenizer_and_a_model(folder):
    tokenizer, model = tessera.Tokenizer(), tessera.Model(folder, tokenizer="gpt2")
    texts = [f" tide {n} went out" * 10 for n in range(12)]

    def work(text):
        return tokenizer.encode_batch([text * 2000], threads=2).ids.tolist(), model.evaluate([text]).sum_nll

    with ThreadPoolExecutor(4) as pool:
        ids, losses = zip(*pool.map(work, texts), strict=True)
    assert all(row == ids_of(text) * 2000 for row, text in zip(ids, texts, strict=True))
    assert list(losses) == [document.sum_nll for document in model.evaluate(texts).per_document]


def test_a_forked_child_goes_on_after_threads_were_used(folder):
    output = run_python(f"""
        import os, tessera
        tokenizer, model = tessera.Tokenizer(), tessera.Model({folder!r}, tokenizer="gpt2", threads=2)
        def work():
            batch = tokenizer.encode_batch(["Hello world"] * 50_000, threads=3)
            print(batch[-1], model.evaluate(["Hello world" * 20]).tokens, flush=True)
        work()
        if os.fork() == 0:
            work()
        else:
            assert os.wait()[1] == 0
    """)
    assert output == "[15496   995] 40\n" * 2


def test_a_model_that_was_busy_at_the_fork_is_refused(folder):
    """The handler runs in the middle of the call, which holds the model as another thread would."""
    output = run_python(f"""
        import os, signal, tessera
        model = tessera.Model({folder!r}, tokenizer="gpt2", threads=1)
        def fork(*_):
            if os.fork() != 0:
                os._exit(os.wait()[1] != 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            try:
                model.evaluate(["Hello"])
            except tessera.Error as error:
                print(error, flush=True)
            os._exit(0)
        texts = [" tide" * 1000] * 5000
        signal.signal(signal.SIGVTALRM, fork)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        model.evaluate(texts)
    """)
    assert "was using the model when this process was forked" in output


# Each would take minutes. The signal comes from another thread, which runs only if the GIL is released.
@pytest.mark.parametrize(
    "call",
    [
        "model.evaluate([' tide' * 1000] * 5000)",
        "tessera.score(hidden=zeros(10**6, 512), weights=zeros(50_000, 512), targets=np.zeros(10**6, int))",
    ],
)
def test_ctrl_c_stops_a_long_call(folder, call):
    output = run_python(f"""
        import os, signal, threading, numpy as np, tessera
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = tessera.Model({folder!r}, tokenizer="gpt2")
        zeros = lambda *shape: np.broadcast_to(np.zeros(shape[1], np.float32), shape)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(model.evaluate(["Hello world"]).tokens)
    """)
    assert output == "2\n"


def test_signal_handlers_run_during_a_batch():
    """Had the signal waited for the batch's end, the last text would have been read, and warned of."""
    output = run_python("""
        import signal, tessera
        tokenizer, texts = tessera.Tokenizer(), [" tide" * 200_000] * 1000 + ["<|endoftext|>"]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            tokenizer.encode_batch(texts, threads=2)
        except KeyboardInterrupt:
            print(tokenizer.encode("Hello world"))
    """)
    assert output == "[15496, 995]\n"


def test_the_exit_does_not_mind_a_busy_daemon_thread():
    run_python("""
        import threading, time, tessera
        def work(tokenizer):
            while True:
                tokenizer.encode_batch(["Hello world"])
        threading.Thread(target=work, args=[tessera.Tokenizer()], daemon=True).start()
        time.sleep(0.05)
    """)
