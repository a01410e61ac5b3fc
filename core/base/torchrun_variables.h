#pragma once

#include <map>
#include <string>

namespace graphstep {

/// What torchrun would set for a rank that is alone on its machine, so that it takes the first GPU.
inline std::map<std::string, std::string> torchrun_variables(int rank, int world_size) {
    const std::string number = std::to_string(rank);
    const std::string size = std::to_string(world_size);
    return {{"RANK", number},
            {"GROUP_RANK", number},
            {"ROLE_RANK", number},
            {"LOCAL_RANK", "0"},
            {"WORLD_SIZE", size},
            {"GROUP_WORLD_SIZE", size},
            {"ROLE_WORLD_SIZE", size},
            {"LOCAL_WORLD_SIZE", "1"},
            {"ROLE_NAME", "default"},
            {"MASTER_ADDR", "127.0.0.1"},
            {"MASTER_PORT", "29500"},
            {"TORCHELASTIC_RUN_ID", "none"},
            {"TORCHELASTIC_RESTART_COUNT", "0"},
            {"TORCHELASTIC_MAX_RESTARTS", "0"},
            {"TORCHELASTIC_USE_AGENT_STORE", "False"}};
}

}  // namespace graphstep
