"""Recording the calls with which a script builds ShinkaEvolve's configs and runners."""

import re

from harness.research.task.importers.script.values import UNKNOWN, ExternalName, Keywords, ScriptObject, Value

PROMPT_KEY = "task_sys_msg"

_CONFIG_CLASS = re.compile(r"\w*(Evolution|Job|Database)Config|ShinkaEvolveRunner|\w*EvolutionRunner")


class ConfigCalls:
    """The configs and runners that a script has built so far."""

    def __init__(self) -> None:
        self.objects: list[ScriptObject] = []

    @property
    def has_runner(self) -> bool:
        return any("Runner" in each.name for each in self.objects)

    def record(self, class_name: str, args: list[Value], kwargs: Keywords, *, line: int) -> ScriptObject:
        """Record a call of a config's or a runner's class, and return the object that it builds."""
        config = ScriptObject(class_name, line=line)
        if class_name != "DatabaseConfig":  # nothing in that one affects the score or the prompt
            parameters = _positional_parameters(class_name)
            config.attributes.update(zip(parameters, args, strict=False))
            config.has_unknown_attributes = UNKNOWN in kwargs or len(args) > len(parameters)
        config.attributes.update({key: value for key, value in kwargs.items() if isinstance(key, str)})
        if config.attributes.get("python_executable") == ExternalName("sys.executable"):
            del config.attributes["python_executable"]  # it asks for no other environment
        self.objects.append(config)
        return config


def builds_config(callee_name: str, kwargs: Keywords) -> bool:
    """Whether a call builds a config or a runner, judging by the name called or by a prompt argument."""
    if _CONFIG_CLASS.fullmatch(callee_name):
        return True
    return PROMPT_KEY in kwargs and callee_name != "dict"


def _positional_parameters(class_name: str) -> list[str]:
    """Return the first parameters of one of ShinkaEvolve's classes, in order."""
    if "Runner" in class_name:
        return ["evo_config", "job_config", "db_config"]
    if class_name == "EvolutionConfig":
        return [PROMPT_KEY]
    return ["eval_program_path", "extra_cmd_args"]
