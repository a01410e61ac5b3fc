#pragma once

#include <QString>

namespace graphstep {

/// Does the job of `SSH_ASKPASS`: asks ssh's question, prints the answer, and returns the exit status.
int answer_ssh_prompt(const QString& question);

}  // namespace graphstep
