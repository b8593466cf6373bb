"""The predictor of a finished run. Its models stay in the lab until they are needed."""

from stacklab.data.submission.write import default_submission_format
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.predictor.model import StackPredictor
from stacklab.predictor.pipeline import StackPipeline


def predictor_of_run(artifacts: RunArtifacts, notes: list[str]) -> StackPredictor:
    schema, objective, first_layer = artifacts.schema, artifacts.objective, artifacts.records[0]
    if outside := [label for label, record in first_layer.items() if not record.models]:
        raise InputError(
            f"The run {artifacts.run.id} cannot predict new rows: {', '.join(outside[:3])} came "
            "from --oof, so the lab has the predictions but not the model."
        )
    saved = load_checked_model(artifacts, notes)
    stack = saved.stack()
    schemas = {name: saved.schema_of(first_layer[name]) for name in first_layer}
    others = {n: s for n, s in schemas.items() if s is not schema and n in stack.needed}
    pipeline = StackPipeline(schema, stack, others, artifacts.recipe)
    layout = artifacts.manifest.layout or default_submission_format(schema, objective.metric)
    return StackPredictor(pipeline, objective, layout, artifacts.result)
