"""Every use of FiftyOne's private names, to check before its version's cap is raised.

Each function imports FiftyOne itself, since that must wait until its settings are in place.
The browser's side of this is `plugin/web/entry.js`, `fiftyone.js` and `place.js`.
"""

import atexit
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def connected() -> Iterator[None]:
    """Connect to the configured database, and let go of it before it is stopped."""
    import fiftyone
    from fiftyone.core.odm import database

    database._disconnect()
    database.ensure_connection()
    # On exit FiftyOne deletes every dataset that is not persistent, the user's too.
    atexit.unregister(database._delete_non_persistent_datasets_if_allowed)
    try:
        yield
    finally:
        database._disconnect()
        database._connection_kwargs.clear()
        fiftyone.Dataset._instances.clear()
        fiftyone.config.database_uri = None


def connection() -> Any:
    """Return the pymongo database that FiftyOne is connected to."""
    from fiftyone.core.odm import get_db_conn

    return get_db_conn()


def collection_of(dataset: Any) -> Any:
    """Return the pymongo collection that holds a dataset's samples."""
    return dataset._sample_collection


def id_of(dataset: Any) -> Any:
    """Return the id of a dataset's own record in the database."""
    return dataset._doc.id


def add_fields(dataset: Any, fields: dict[str, Any]) -> None:
    """Declare many fields in one write, where `add_sample_field` takes one for each."""
    dataset._merge_sample_field_schema(fields)


def register_unlisted(plugin: Any, operator: Any) -> None:
    """Register an operator or a panel that `fiftyone.yml` does not name."""
    plugin.plugin_definition._metadata["operators"].append(operator().name)
    plugin.register(operator)


def keep_launch_app_on_loopback() -> None:
    """Hide any container, in which `launch_app` would listen on every interface."""
    from fiftyone.core import utils

    utils.is_container = lambda: False


def web_app(view: Any, spaces: Any, port: int, *, counts_on_request: bool) -> Any:
    """Return FiftyOne's ASGI application, opening on this view and these panels."""
    os.environ["FIFTYONE_EXECUTION_STORE_NOTIFICATION_SERVICE_DISABLED"] = "true"
    logging.getLogger("fiftyone.server.app").setLevel(logging.WARNING)
    from fiftyone.core.state import StateDescription, build_color_scheme
    from fiftyone.server.app import app
    from fiftyone.server.events.state import set_port, set_state

    set_port(port)
    dataset = view._dataset
    state = StateDescription(
        dataset=dataset, spaces=spaces, color_scheme=build_color_scheme(dataset=dataset)
    )
    if view is not dataset:
        state.view, state.view_name = view, view.name
    state.config.default_query_performance = counts_on_request
    set_state(state)
    return app
