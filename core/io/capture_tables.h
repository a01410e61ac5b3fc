#pragma once

#include "core/io/database.h"
#include "core/trace/capture.h"

// The tables of a capture file other than its blobs. docs/capture-format.md describes them.
namespace graphstep {

/// Replaces the tables, and stores a checksum of every value in them.
void write_tables(Database& database, const Capture& capture);
/// Throws unless the values match the checksum.
Capture read_tables(Database& database);

}  // namespace graphstep
