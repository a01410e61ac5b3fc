#include "app/command/export_options.h"

#include "core/base/error.h"

namespace graphstep {
namespace {

const char* const figure_group = "Figures";

template <typename Value>
CLI::Option* add_setting(CLI::App& app, ExportRequest& request, const char* flag, const char* key,
                         const char* type, const char* description) {
    return app
        .add_option_function<Value>(
            flag, [&request, key](const Value& value) { request.overrides[key] = value; }, description)
        ->type_name(type)
        ->group(figure_group);
}

void add_list(CLI::App& app, const char* flag, std::vector<std::string>& values, const char* type,
              const char* description) {
    app.add_option(flag, values, description)->type_name(type)->allow_extra_args(false)->group(figure_group);
}

template <typename Number>
CLI::Validator within(std::pair<Number, Number> limits) {
    return CLI::Range(limits.first, limits.second).description("");
}

void add_figure_options(CLI::App& app, ExportRequest& request) {
    app.add_option("--preset", request.preset, "Start from saved settings")
        ->type_name("NAME|FILE.json")
        ->group(figure_group);
    app.add_option("--save-preset", request.save_as_preset, "Save these settings")
        ->type_name("NAME|FILE.json")
        ->group(figure_group);
    app.add_option("--range", request.range, "The stretch to show, as in 1.5ms:4ms")
        ->type_name("START:END")
        ->group(figure_group);
    add_setting<std::string>(app, request, "--align", "align", "SLICE",
                             "Put each file's time 0 at its first slice of this name");
    add_list(app, "--lane", request.lanes, "NAME",
             "Show this lane or section, and no others; may be repeated");
    add_list(app, "--hide", request.hide, "NAME", "Leave this lane or section out; may be repeated");
    add_list(app, "--rename", request.renames, "OLD=NEW", "Rename a lane or section; may be repeated");
    add_list(app, "--mark", request.marks, "TIME[:END]=LABEL", "Add a marker; may be repeated");
    CLI::Option* width =
        add_setting<double>(app, request, "--width", "width_mm", "MM", "The width in millimetres")
            ->check(within(FigureSettings::width_limits));
    app.add_option_function<int>(
           "--columns",
           [&request](int columns) {
               request.overrides["width_mm"] =
                   columns == 1 ? FigureSettings::one_column_mm : FigureSettings::two_columns_mm;
           },
           "A width of 85 mm or, by default, 178 mm")
        ->check(CLI::IsMember({1, 2}))
        ->type_name("")
        ->excludes(width)
        ->group(figure_group);
    add_setting<double>(app, request, "--font-size", "font_pt", "PT", "In points; 7 by default")
        ->check(within(FigureSettings::font_limits));
    add_setting<std::string>(app, request, "--palette", "palette", "{color,grey}",
                             "Colour-blind-safe, or greyscale")
        ->transform(CLI::Transformer(
                        {{"colour", "color"}, {"gray", "grey"}, {"greyscale", "grey"}, {"grayscale", "grey"}})
                        .description(""));
    add_setting<int>(app, request, "--dpi", "dpi", "N", "Of a PNG; 300 by default")
        ->check(within(FigureSettings::dpi_limits));
    for (const auto& [flag, key, description] :
         {std::tuple("critical-path", "critical_path", "Mark the critical path"),
          std::tuple("arrows", "arrows", "Launches and waits; on by default"),
          std::tuple("idle", "idle", "A lane of idle gaps; on by default"),
          std::tuple("pack", "pack", "Near-empty streams share a lane; on by default"),
          std::tuple("legend", "legend", "On by default"),
          std::tuple("caption", "caption", "Device, versions and method; on by default")}) {
        app.add_flag_function(
               fmt::format("--{0},!--no-{0}", flag),
               [&request, key](std::int64_t count) { request.overrides[key] = count > 0; }, description)
            ->group(figure_group);
    }
}

}  // namespace

CLI::App* add_export(CLI::App& app, ExportRequest& request) {
    CLI::App* exporter =
        app.add_subcommand("export", "Write a view of a capture, a trace or a graph dump to a file");
    exporter->add_option("FILE", request.file, "A capture, a trace, a CUDA graph dump, or a job's folder")
        ->required()
        ->type_name("");
    exporter->add_option("MORE", request.more_files, "A job's other ranks, or the folders of its other nodes")
        ->type_name("");
    exporter->add_option("--view", request.view, "What to export")
        ->required()
        ->check(CLI::IsMember(std::vector<std::string>(export_view_names.begin(), export_view_names.end())))
        ->type_name("");
    exporter->add_option("-o,--output", request.output, "Its extension chooses the format")
        ->required()
        ->type_name("OUT.EXT");
    exporter
        ->add_option("--against", request.against,
                     "A second file: below in a timeline, the other side of a diff")
        ->type_name("FILE[@RUN]");
    exporter
        ->add_option("--depth", request.depth,
                     "How many levels of modules, or of nested slices, a picture shows")
        ->check(within(FigureSettings::depth_limits))
        ->type_name("N");
    exporter->add_option("--color", request.color, "What the colours of a graph's boxes stand for")
        ->check(CLI::IsMember({"stream", "time", "finding", "error", "pass"}))
        ->type_name("")
        ->capture_default_str();
    add_figure_options(*exporter, request);
    exporter->callback([exporter, &request] {
        for (const CLI::Option* option : exporter->parse_order()) {
            if (request.view == "graph" &&
                (option->get_group() == figure_group || option->check_lname("against"))) {
                throw InputError("{} does not apply to --view graph", option->get_name());
            }
        }
    });
    exporter->footer(R"(Formats:
  timeline   .svg .pdf .png, .json for Perfetto, .csv
  graph      .svg .pdf .png .dot .json
  diff       .svg .pdf .png .html .csv .json .txt
  report     .html

Examples:
  graphstep export model.gstep --view timeline -o timeline.pdf --columns 1
  graphstep export eager.json --against replay.json --view timeline -o figure.pdf --save-preset fig3
  graphstep export new.json --against replay.json --view timeline -o figure.pdf --preset fig3
  graphstep export rank0.json rank1.json --view timeline -o ranks.pdf
  graphstep export model.gstep --view graph -o graph.pdf --depth 2 --color time
  graphstep export model.gstep --view report -o report.html)");
    return exporter;
}

}  // namespace graphstep
