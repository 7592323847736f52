"""What the Label panel says."""

from picasso_gui.gui.label.desk import Step
from picasso_gui.notes import counted

INSTRUCTIONS = {
    "study": "A target is shown at the top. Choose the item below it that is most like it.\n"
    "When you see the target itself among the choices, say “That's it”.",
    "collect": "A reference is shown at the top. Choose the item below it that is most like it.",
}
NOT_SAVED = "The last answer is not saved yet. Those before it are safe."
NOT_SHOWN = "A picture of the next question cannot be shown. The answers so far are saved."


def prompt(step: Step) -> str:
    aim = {"find": "what you have in mind", "study": "the target", "collect": "the reference"}
    return f"Which is {'closer' if len(step.faces) == 2 else 'closest'} to {aim[step.parameters.task]}?"


def status(step: Step) -> str:
    screen = step.screen
    if screen.stage == "finished":
        return "Finished"
    trial = f"Target {screen.trial + 1} of {screen.trials}" if screen.trials else ""
    if screen.stage != "question":
        return trial
    limit = f" of {'at most ' * bool(trial)}{screen.limit:,}" if screen.limit else ""
    return f"{trial}{'  ·  ' * bool(trial)}Question {screen.answered + 1:,}{limit}"


def conclusion(step: Step) -> tuple[str, str]:
    """A title and a sentence."""
    screen = step.screen
    if screen.stage == "finished":
        return "Finished", step.parameters.closing
    if screen.outcome == "limit":
        return "That was the last question for this target", ""
    if screen.outcome == "wrong":
        return "This is not the target", "Undo to keep looking, or continue."
    named = step.parameters.task == "find" and step.faces and step.faces[0].picture is not None
    return f"Found in {counted(screen.answered, 'question')}", step.faces[0].name if named else ""


KEYS = {
    "Left": "This one is closer",
    "Right": "This one is closer",
    "1 … 9": "This one is closer",
    "Shift+Left": "That's it",
    "Shift+Right": "That's it",
    "T": "That's it: then press its number",
    "N": "None is close",
    "S": "Skip",
    "Backspace": "Take back the last answer",
    "Return": "Begin or go on",
}
