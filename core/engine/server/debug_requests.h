#pragma once

#include "core/engine/debug/debugger.h"
#include "core/protocol/requests.h"

namespace graphstep {

/// Answers the requests about the open capture, under the scenario that the debugger has been given.
struct DebugRequests {
    static NoResult serve(const TryScenarioRequest& /*request*/) { return {}; }
    StatisticsResult serve(const StatisticsRequest& request) const;
    Cells serve(const CellsRequest& request) const;
    Histogram serve(const HistogramRequest& request) const;
    Picture serve(const PictureRequest& request) const;
    std::vector<WatchedValue> serve(const WatchRequest& request) const;
    ElementHistory serve(const HistoryRequest& request) const;
    Provenance serve(const ProvenanceRequest& request) const;
    std::vector<Evaluation> serve(const EvaluateRequest& request) const;
    Stop serve(const ContinueRequest& request) const;
    Stop serve(const FirstNanRequest& request) const;
    Stop serve(const FirstMismatchRequest& request) const;
    ReplayResult serve(const ReplayRequest& request) const;
    WriteResult serve(const SaveRequest& request) const;
    WriteResult serve(const ScriptRequest& request) const;
    GraphNodes serve(const NodesRequest& request) const;
    NoResult serve(const LaunchRequest& request) const;

    Debugger& debugger;
    /// The modules that were imported for the capture.
    const std::vector<std::string>& imports;
    const ReportProgress& progress;
};

}  // namespace graphstep
