#pragma once

#include <string>

#include "core/trace/json.h"

// A check's result in the forms that people and programs read. The JSON fields are a public interface.
namespace graphstep {

Json check_json(const Capture& capture);
/// For a terminal.
std::string check_text(const Capture& capture);

}  // namespace graphstep
