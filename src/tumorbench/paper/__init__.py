"""What a paper needs from a study: tables, figures, methods, references and checklists."""
