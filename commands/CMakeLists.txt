rehearse_folder(USES record exec mining fuzz report)
