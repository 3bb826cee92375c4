"""`lusnode worker`"""

from dicom_node.cli.common import DEFAULT_CONFIG, ConfigOption, fail, open_settings


def worker(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Analyse and deliver for a node, with its database and its data folder."""
    settings = open_settings(config)
    from dicom_node.jobs import StoreError
    from dicom_node.node.analyst import StartError
    from dicom_node.node.lifetime import run_until_stopped
    from dicom_node.node.worker import running_worker

    try:
        run_until_stopped(running_worker, settings)
    except (StartError, StoreError) as error:
        fail(error)
