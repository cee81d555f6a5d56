"""An outside package with a task type, a condition and a maintain."""

from django import forms

from dueline import Action, Condition, Outcome, maintain


class GreetForm(forms.Form):
    whom = forms.CharField()
    times = forms.IntegerField(min_value=1, initial=1)


class Greet(Action):
    label = "Greeting"
    form = GreetForm

    def run(self, settings, context):
        context.output.write(f"Hello, {settings['whom']}\n" * settings["times"])
        return Outcome(result="greeted")


class LinesForm(forms.Form):
    lines = forms.IntegerField(min_value=0)


class LinesAtMost(Condition):
    label = "At most this many lines"
    form = LinesForm
    phase = "postcondition"

    def check(self, settings, context):
        lines = context.output.text().count("\n")
        return f"It printed {lines} lines." if lines > settings["lines"] else None


@maintain(public=True)
def double(number: int = 2):
    return 2 * number
