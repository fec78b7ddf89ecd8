"""Hands the compiled core what it needs from Python, so that it imports nothing itself."""

import pickle

from stoker import _core
from stoker._base import contents, errors, notebook, randomness, values
from stoker._base.stores import choice, client
from stoker._data import pickled
from stoker._train import held_state, outputs, sync


def _dump_object(value: object) -> bytes:
    from stoker._workers.objects import dump  # It imports cloudpickle.

    return dump(value)


def install() -> None:
    _core.set_helpers(
        {
            "build_error": errors.build,
            "describe_error": errors.describe,
            "stopped": errors.stopped,
            "warn": errors.warn,
            "write_console": errors.write_console,
            "open_display": notebook.open_display,
            "client_for_scheme": choice.client_for_scheme,
            "Target": client.Target,
            "StaleError": client.StaleError,
            "bfloat16": values.bfloat16,
            "name_of_dtype": values.name_of_dtype,
            "to_array": values.to_array,
            "Loan": randomness.Loan,
            "contents_of": contents.contents_of,
            "fingerprint_of": contents.fingerprint_of,
            "dump_object": _dump_object,
            "load_object": pickle.loads,
            "load_record": pickled.load,
            "Output": outputs.Output,
            "held_state": held_state.held_state,
            "export_layout": held_state.export_layout,
            "call_combiner": sync.call_combiner,
        }
    )
