"""The records that a monitor keeps, and the join of predictions with their labels.

frame           records as columns in memory
chunks          a record's status, and the summary of a chunk of records
store, codec    the chunks in SQLite, and a column as bytes
database        the two SQLite files of a monitor's folder
keys, index     what a record is looked up by, and the index of those keys
join            joins a batch with the stored records
pairing         the join's rules, row by row, for the batches that need them
"""
