#pragma once

class QLabel;

namespace graphstep {

/// Says that the program asked for CUDA, and was given the CPU.
QLabel* emulation_mark(const char* name);
/// Says that a rank's peers were imitated.
QLabel* made_up_mark(const char* name);

}  // namespace graphstep
