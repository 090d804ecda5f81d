"""What is known about NACC, ADNI, REDCap and FreeSurfer files."""
