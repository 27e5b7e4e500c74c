"""What leaves the app: reports, DICOM objects, tables and datasets."""
