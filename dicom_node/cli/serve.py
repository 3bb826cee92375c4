"""`lusnode serve`"""

from dicom_node.cli.common import DEFAULT_CONFIG, ConfigOption, fail, open_settings


def serve(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Receive objects, analyse the lung loops among them, and deliver everything."""
    settings = open_settings(config)
    from dicom_node.jobs import StoreError
    from dicom_node.node.analyst import StartError
    from dicom_node.node.lifetime import run_until_stopped
    from dicom_node.node.server import running_node

    try:
        run_until_stopped(running_node, settings)
    except (StartError, StoreError) as error:
        fail(error)
