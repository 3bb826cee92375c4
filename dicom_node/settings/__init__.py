"""The node's one YAML file: what it may say, how it is read, and how edits take effect."""

from dicom_node.settings.analysis import AnalysisSettings, Limits, SummarySettings
from dicom_node.settings.loading import SettingsError, load_settings
from dicom_node.settings.node import ConsoleSettings, ExamSettings, LogSettings, Settings
from dicom_node.settings.peers import (
    ClientTls,
    Destination,
    DicomDestination,
    FolderDestination,
    Kind,
    Sender,
    ServerTls,
    WebDestination,
)
from dicom_node.settings.values import is_loopback
from dicom_node.settings.watching import SettingsFile

__all__ = [
    "AnalysisSettings",
    "ClientTls",
    "ConsoleSettings",
    "Destination",
    "DicomDestination",
    "ExamSettings",
    "FolderDestination",
    "Kind",
    "Limits",
    "LogSettings",
    "Sender",
    "ServerTls",
    "Settings",
    "SettingsError",
    "SettingsFile",
    "SummarySettings",
    "WebDestination",
    "is_loopback",
    "load_settings",
]
