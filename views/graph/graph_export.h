#pragma once

#include <filesystem>

#include "views/graph/graph_scene.h"

namespace graphstep {

/// The bytes of a .svg, .pdf or .png file. Throws `InputError`.
std::string graph_picture(const GraphScene& scene, const std::string& extension);
/// By the extension: the scene as .svg, .pdf or .png, or all its tasks as .dot or .json. Throws `InputError`.
void export_graph(const GraphScene& scene, const std::filesystem::path& path);

/// The scene that `graphstep export` draws. A negative `depth` opens as much as stays readable.
GraphScene scene_for_export(const DocumentPtr& document, int depth, Coloring coloring,
                            int readable_boxes = 150);

}  // namespace graphstep
