from tests.support.windows import STAND_INS
from tests.support.windows_powershell import ask_pwsh, commands_of_5_1, needs_command_data, parameter_sets

LIST_SYNTAX = """
    foreach ($function in (Import-Module {{code}} -PassThru -DisableNameChecking).ExportedFunctions.Values) {
        "$($function.Name) $($function.ParameterSets)"
    }
"""


def agrees(ours, real):
    """A call that our set accepts is one that the real set accepts. `Object` stands for a Windows type."""
    return all(
        name in real and parameter.type in ("Object", real[name].type) for name, parameter in ours.items()
    ) and all(name in ours and ours[name].is_mandatory for name in real if real[name].is_mandatory)


@needs_command_data
def test_every_parameter_set_agrees_with_one_of_5_1():
    real = commands_of_5_1()
    lines = (line.replace("<uint>", "<uint32>") for line in ask_pwsh(LIST_SYNTAX, str(STAND_INS)))
    stand_ins = dict(line.partition(" ")[::2] for line in lines)

    disagreeing = [
        (name, ours)
        for name in stand_ins.keys() & real.keys()
        for ours in parameter_sets(stand_ins[name])
        if not any(agrees(ours, each) for each in real[name])
    ]

    assert stand_ins.keys() - real.keys() == {"sc.exe", "shutdown.exe"}
    assert disagreeing == []
