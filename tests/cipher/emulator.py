# SPDX-License-Identifier: BSD-3-Clause
"""Run the VAES assembly on any CPU, by interpreting its machine code.

This knows only the instructions of those files, and refuses any other. Its evidence of being right
is that every run must give the same ciphertext and tag as OpenSSL.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import NamedTuple

from cipher import vector
from cipher.disassembly import GENERAL, Memory
from cipher.memory import Access

ARGUMENTS = [GENERAL.index(name) for name in ("rdi", "rsi", "rdx", "rcx", "r8", "r9")]
RAX, RCX, RSP = (GENERAL.index(name) for name in ("rax", "rcx", "rsp"))
# The register file holds the general registers, k1, then the vectors.
K1 = len(GENERAL)
VECTORS = K1 + 1
REGISTERS = {
    **{name: (n, 8) for n, name in enumerate(GENERAL)},
    **{f"{r}d" if r[1].isdigit() else f"e{r[1:]}": (n, 4) for n, r in enumerate(GENERAL)},
    **{f"{kind}mm{n}": (VECTORS + n, 16 << i) for i, kind in enumerate("xyz") for n in range(32)},
    "k1": (K1, 8),
    # Only ever read.
    "cl": (RCX, 1),
}

MOVES = {"mov", "movzx", "kmovd", "kmovq", "vmovd", "vmovq", "vmovdqa", "vmovdqu", "vmovdqu8"}
# These set the flags. They take the destination too, and all operands as signed numbers.
ARITHMETIC = {
    "add": operator.add,
    "and": operator.and_,
    "bzhi": lambda _old, value, count: value & ((1 << (count & 0xFF)) - 1),
    "cmp": operator.sub,
    "dec": lambda value: value - 1,
    "neg": operator.neg,
    "or": operator.or_,
    "sub": operator.sub,
    "test": operator.and_,
    "xor": operator.xor,
}
# They take the width in bits. The assembly never uses the flags that these would set.
SHIFTS = {
    "ror": lambda bits, value, count: (value << bits | value) >> count,
    "shl": lambda _bits, value, count: value << count,
    "shr": lambda _bits, value, count: value >> count,
}
# Given the zero flag, and whether the sign flag differs from the overflow flag.
JUMPS = {
    "jmp": lambda _zero, _less: True,
    "je": lambda zero, _less: zero,
    "jne": lambda zero, _less: not zero,
    "jl": lambda _zero, less: less,
    "jle": lambda zero, less: zero or less,
    "jge": lambda _zero, less: not less,
    "jg": lambda zero, less: not (zero or less),
}


class Operand(NamedTuple):
    size: int
    get: Callable
    put: Callable | None = None


def _signed(value, size):
    sign = 1 << (8 * size - 1)
    return (value % (2 * sign) ^ sign) - sign


class Emulator:
    """A machine: it calls a function, and `observe(access)` right after each traced access."""

    def __init__(self, library, ram):
        self.library, self.ram = library, ram
        self._registers = [0] * (VECTORS + 32)
        self._zero = self._less = False
        self._observe = self._next = None
        self._steps = 0
        self._program = {
            address: (self._translate(instruction), instruction.following)
            for address, instruction in library.code.items()
        }

    def call(self, function, arguments, observe):
        self._observe = observe
        for register, value in zip(ARGUMENTS, arguments, strict=False):
            self._registers[register] = value
        # A return address and a seventh argument end the private memory.
        self._registers[RSP] = self.ram.traced - 16
        for value in arguments[len(ARGUMENTS) :]:
            self.ram.write(self._registers[RSP] + 8, value.to_bytes(8, "little"))
        self._next = self.library.address(function)
        while self._next:
            execute, self._next = self._program[self._next]
            execute()
            self._steps += 1
        return self._registers[RAX]

    def count(self, function, arguments):
        """Return how many instructions a call executes."""
        self._steps = 0
        self.call(function, arguments, lambda _access: None)
        return self._steps

    def _enabled_bytes(self, size):
        """Return how many bytes k1 selects."""
        mask = self._registers[K1] % (1 << size)
        if mask & (mask + 1):
            raise NotImplementedError("a mask with gaps")
        return mask.bit_length()

    def _memory(self, memory, masked):
        if memory.base is None:
            constant = int.from_bytes(ctypes.string_at(memory.offset, memory.size), "little")
            return Operand(memory.size, lambda: constant)

        def access(value=None):
            address = memory.address(self._registers)
            size = self._enabled_bytes(memory.size) if masked else memory.size
            store = value is not None
            if not store and address in self.library.constants:
                return int.from_bytes(ctypes.string_at(address, size), "little")
            if store:
                self.ram.write(address, (value % 256**size).to_bytes(size, "little"))
            data = self.ram.read(address, size)
            if address + size > self.ram.traced:
                self._observe(Access(store, address, size))
            return int.from_bytes(data, "little")

        return Operand(memory.size, access, access)

    def _register(self, name, masked):
        registers, (number, size) = self._registers, REGISTERS[name]
        whole = (1 << (8 * size)) - 1

        def put(value):
            kept = (1 << (8 * self._enabled_bytes(size))) - 1 if masked else whole
            registers[number] = value & kept

        return Operand(size, lambda: registers[number] & whole, put)

    def _operand(self, operand, masked):
        if isinstance(operand, Memory):
            return self._memory(operand, masked)
        if operand in REGISTERS:
            return self._register(operand, masked)
        number = int(operand, 16)
        return Operand(8, lambda: number)

    def _translate(self, instruction):
        """Return a function that executes the instruction."""
        name, operands = instruction.mnemonic, instruction.operands
        if instruction.masked:
            store = isinstance(operands[0], Memory)
            if name != "vmovdqu8" or not (store or instruction.zeroing):
                raise NotImplementedError(instruction)
        special = {
            ("sete", "al"): self._set_al_if_zero,
            ("ret",): self._return,
            ("vzeroupper",): self._zero_upper,
        }
        if name in JUMPS:
            return lambda: self._jump(JUMPS[name], int(operands[0], 16))
        if name == "lea":
            put = self._register(operands[0], masked=False).put
            return lambda: put(operands[1].address(self._registers))
        if (name, *operands) in special:
            return special[name, *operands]
        if name in ("push", "pop"):
            register = self._register(operands[0], masked=False)
            return lambda: (self._push if name == "push" else self._pop)(register)
        if name in ("nop", "prefetcht0"):
            return lambda: None
        return self._computation(name, [self._operand(o, instruction.masked) for o in operands])

    def _computation(self, name, operands):
        (size, _, put), reads = operands[0], [operand.get for operand in operands]
        if name in MOVES:
            return lambda: put(reads[1]())
        if name in ARITHMETIC:
            return lambda: self._arithmetic(name, operands)
        if name in SHIFTS:
            return lambda: put(SHIFTS[name](8 * size, reads[0](), reads[1]() % (8 * size)))
        if name == "vptest":
            return lambda: self._test(reads[0]() & reads[1]())
        if name == "vpternlogd":
            return lambda: put(vector.ternary_logic(*[read() for read in reads]))
        operation, sources = vector.OPERATIONS[name], reads[1:]
        return lambda: put(operation(size, *[read() for read in sources]))

    def _arithmetic(self, name, operands):
        size, _, put = operands[0]
        exact = ARITHMETIC[name](*[_signed(operand.get(), size) for operand in operands])
        self._zero, self._less = _signed(exact, size) == 0, exact < 0
        if name not in ("cmp", "test"):
            put(exact)

    def _test(self, value):
        self._zero, self._less = value == 0, False

    def _jump(self, condition, target):
        if condition(self._zero, self._less):
            self._next = target

    def _push(self, register):
        self._registers[RSP] -= 8
        self.ram.write(self._registers[RSP], register.get().to_bytes(8, "little"))

    def _pop(self, register):
        register.put(int.from_bytes(self.ram.read(self._registers[RSP], 8), "little"))
        self._registers[RSP] += 8

    def _return(self):
        self._next = None

    def _set_al_if_zero(self):
        self._registers[RAX] = self._registers[RAX] & ~0xFF | self._zero

    def _zero_upper(self):
        for number in range(VECTORS, VECTORS + 16):
            self._registers[number] %= 2**128
