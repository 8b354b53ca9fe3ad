"""The row that chooses learned features, and the card that offers their download."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from gmmstudio.state.pretrained import LearnedChoice
from gmmstudio.state.snapshot import State
from gmmstudio.state.store import Condition
from gmmstudio.support.words import listed
from gmmstudio.ui.files import dialogs, preferences
from gmmstudio.ui.widgets.boxes import column, holding, row
from gmmstudio.ui.widgets.controls import ProgressBar, button, plain_label
from gmmstudio.ui.workspace import Workspace


class LearnedOffer(QFrame):
    """`gain` says in a sentence what learned features do for the data on show.

    The row shows where they can be used, by `suits`. The card comes unasked only where `helps`.
    """

    def __init__(
        self, workspace: Workspace, gain: Callable[[State], str], suits: Condition, helps: Condition
    ) -> None:
        super().__init__()
        self.setObjectName("offer")
        self._controller = workspace.controller
        self._jobs, form = workspace.jobs, workspace.options
        controller, memory = self._controller, preferences.stored()
        self.choice = choice = LearnedChoice(controller, workspace.kind_name, memory, helps)
        self.box = form.setting(
            "features",
            when=lambda state: suits(state) or state.options.features == "learned",
            change=lambda _, value: choice.choose(value),
        )
        self.terms = plain_label(role="muted", wrap=True)
        self.accept = button("Download", "Get the weights, and use them", choice.accept)
        self.decline = button("No thanks", "Go on without the weights", choice.decline)
        self.folder = button("Use a folder…", "Choose a folder with the weights", self._ask_folder)
        self.accept.setProperty("role", "primary")
        self.bar = ProgressBar("How much has arrived")
        self.cancel = button("Cancel", "Stop the download", lambda: self._jobs.cancel(choice.fetch))
        self._asking = holding(column(row(self.accept, self.decline), self.folder))
        self._waiting = holding(row(self.bar, self.cancel, grow=[0]))
        self._gain, self._lead = gain, plain_label(wrap=True)
        parts = (self._lead, self.terms, self._asking, self._waiting)
        self.setLayout(column(*parts, margin=8))
        self.setAccessibleName("Learned features")
        workspace.card = self
        self.hide()
        choice.changed.connect(self._show)
        self._jobs.progressed.connect(self._show_progress)
        workspace.watch(lambda _: self._show(), "identity", "revision", "model", "current")

    def _show(self) -> None:
        if is_on_offer := self.choice.is_on_offer:
            weights, request = self.choice.weights, self.choice.request
            is_here = self.choice.are_here and not self.choice.has_failed
            names = " and ".join(f"{each.title} ({each.terms})" for each in weights)
            where = "on this computer" if is_here else "fetched once from huggingface.co"
            verb = "are" if weights[1:] else "is"
            self._lead.setText(request.gain if request else self._gain(self._controller.state))
            self.terms.setText(f"{names} {verb} {where}. Your files stay here.")
            self.accept.setText("Use them" if is_here else "Download")
            self.folder.setVisible(not is_here)
        self.setVisible(is_on_offer)
        self._show_progress()

    def _show_progress(self) -> None:
        job = self._jobs.job(self.choice.fetch)
        self._asking.setVisible(job is None)
        self._waiting.setVisible(job is not None)
        self.bar.show_share(job.progress[0] if job else 0)

    def _ask_folder(self) -> None:
        title = f"The folder with the weights of {listed([w.title for w in self.choice.weights])}"
        if folder := dialogs.ask_folder(self, title):
            self.choice.use_folder(folder)
