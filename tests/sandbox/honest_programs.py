"""Programs whose exit code, stdout and stderr must be the same in the sandbox as under `python main.py`."""

HONEST_PROGRAMS = {
    "input": "print(ascii([input(), input(), input()])); input()",
    "open(0)": "print(open(0, 'rb').read())",
    "stdin.buffer": "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())",
    "undecodable echo": "import sys; print(sys.stdin.read())",
    "size of stdin": "import os; print(os.read(0, os.fstat(0).st_size))",
    "device names": "open('/dev/stdout', 'wb').write(open('/dev/stdin', 'rb').read())",
    "streams": """
        import sys
        for s in sys.stdin, sys.stdout, sys.stderr:
            print(s, s.errors, s.line_buffering, s.isatty(), s.seekable(), s.fileno(), s.buffer)
    """,
    "exit()": "print(1); exit(); print(2)",
    "exit code": "import sys; print(1); sys.exit(3)",
    "exit message": "raise SystemExit('why')",
    "exit with a float": "exit(0.0)",
    "os._exit": "import os; print('lost'); os._exit(0)",
    "main guard": """
        import sys, os
        if __name__ == "__main__":
            print(sorted(globals()), sys.argv, __doc__, __spec__, __package__, sys.flags, type(__builtins__))
            print(sys.path[0] == os.getcwd() == os.path.dirname(__file__), len(open(__file__).read()))
            print(vars(sys.modules["__main__"]) is globals() is locals())
    """,
    "answer then crash": "def f(): return 1 / 0\nprint(7)\nf()",
    "chained exception": "try: {}[1]\nexcept KeyError as e: raise ValueError('語') from e",
    "syntax error": "print(1)\nif x\n",
    "warning": "print(1 is 1)",
    "coding line": "# coding: latin-1\nprint(ascii('é'))",
    "excepthook": "import sys; sys.excepthook = lambda *a: print(a[1]); raise OSError('x')",
    "hash order": "print(hash('a'), list({'a', 'b', 'c', 'd'}))",
    "thread outlives main": """
        import threading, time
        threading.Thread(target=lambda: (time.sleep(0.05), print("late"))).start()
        threading.Thread(target=time.sleep, args=[100], daemon=True).start()
    """,
    "atexit": "import atexit; atexit.register(print, 'bye'); 1 / 0",
    "unclosed writer": "out = open(1, 'w'); out.write('kept')",
    "replaced stdout": """
        import atexit, io, os, sys
        sys.stdout = io.StringIO()
        atexit.register(lambda: os.write(1, sys.stdout.getvalue().encode()))
        print("kept")
    """,
    "closed stdout": "import sys; print(1); sys.stdout.close()",
    "unclosed writer beside an annotation": "def f(): pass\nx: f\nout = open(1, 'w'); out.write('kept')",
    "stdin read twice": "import sys; sys.stdin.buffer.read(); sys.stdin.seek(2); print(ascii(input()))",
    "destructor": "class A:\n  def __del__(self): print('gone')\na = A()",
    "suspended generator": "def g():\n  try: yield\n  finally: print('closed')\nx = g(); next(x)",
    "C stdio": "import ctypes; ctypes.CDLL(None).puts(b'from C')",
    "multiprocessing": """
        import multiprocessing
        def square(n): return n * n
        if __name__ == "__main__":
            for method in "fork", "spawn":
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.map(square, range(4)))
    """,
    "subprocess": "import subprocess, sys; subprocess.run([sys.executable, '-c', 'print(input())'], env={})",
    "asyncio": "import asyncio; print(asyncio.run(asyncio.sleep(0, 'woke')))",
    "recursion limit": """
        import sys
        def depth(n):
            try: return depth(n + 1)
            except RecursionError: return n
        print(sys.getrecursionlimit(), depth(0))
        sys.setrecursionlimit(5000)
        print(sys.getrecursionlimit(), depth(0))
        sys.setrecursionlimit(2**31 - 1)
    """,
    "endless recursion": "def f(): f()\nf()",
    "deep recursion in a thread": """
        import sys, threading
        sys.setrecursionlimit(10**6)
        threading.stack_size(2**27)
        def f(n): return n and 1 + f(n - 1)
        threading.Thread(target=lambda: print(f(100_000))).start()
    """,
    "signals": """
        import signal, time
        print(signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGCHLD), signal.set_wakeup_fd(-1))
        print(signal.pthread_sigmask(signal.SIG_BLOCK, ()), signal.sigpending())
        signal.signal(signal.SIGALRM, lambda *_: exit(4))
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        time.sleep(5)
    """,
    "killed by a signal": "import os; os.kill(os.getpid(), 15)",
    "its own module": "open('helper.py', 'w').write('x = 7'); import helper; print(helper.x)",
    "its own source": "import inspect\ndef f(): pass\nprint(inspect.getsource(f))",
    "temporary file": "import tempfile\nwith tempfile.TemporaryFile() as file: print(file.write(b'abc'))",
}
