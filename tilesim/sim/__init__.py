"""The simulator runs a Design, and sees nothing else.

state, primitives          say how state is declared, and what an instruction may use besides integers and lists
actor, instructions        hold each operation's meaning and its state, once
lock, stream, flow, ...    are the things that actors share, which `world` gathers
reference, compiled        are the two engines; both run the same instructions
forward                    skips what repeats, going by the declared state
engine                     drives them, and returns a `run.Run`
"""
