"""Choosing or typing the value of one setting."""

from stacklab.tui.dialogs.prompts import ChoiceDialog
from stacklab.tui.state.session import Session
from stacklab.tui.state.settings import Setting


class SettingDialog(ChoiceDialog):
    def __init__(self, setting: Setting, session: Session) -> None:
        options, descriptions = setting.options, dict(setting.descriptions)
        if setting.key == "combiner":
            models = session.editor.available_models()
            options = list(dict.fromkeys([*options, *models]))
            descriptions = {name: session.editor.summary(name) for name in models} | descriptions

        def apply(text: str) -> None:
            session.edit(setting.apply(session.recipe, text))

        current = setting.value_text(session.recipe)
        super().__init__(
            setting.key, setting.prompt, options, current, apply, setting.free_text, descriptions
        )
