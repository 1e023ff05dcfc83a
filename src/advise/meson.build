# The part that measures nothing, which is tested on its own.
advise_logic_sources = files('advice.c', 'choose.c', 'explain.c')
advise_sources = advise_logic_sources + files('candidates.c', 'record.c', 'survey_faults.c',
                                              'survey_times.c', 'table.c', 'timing.c')
