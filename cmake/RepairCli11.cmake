# The pinned copy of CLI11 is HiGHS's. It is 2.5, which cannot print footers as written, and has parts of the help
# taken out. The hash fixes its text, so these replacements always apply.
function(graphstep_repair_cli11 original repaired)
  file(READ ${original} text)
  string(REPLACE [[// set_help_flag("-h,--help", "Print help.");]]
                 [[set_help_flag("-h,--help", "Print this help message and exit");]] text "${text}")
  string(REPLACE "// out << make_positionals(app);" "out << make_positionals(app);" text "${text}")
  string(REPLACE [[get_label("positionals")]] [[get_label("POSITIONALS")]] text "${text}")
  string(REPLACE [[get_label("options")]] [[get_label("OPTIONS")]] text "${text}")
  string(REPLACE "detail::streamOutAsParagraph(out, make_footer(app), footer_paragraph_width_);"
                 "out << make_footer(app);" text "${text}")
  string(REPLACE "void footer_paragraph_width("
                 "void enable_footer_formatting(bool) {} void footer_paragraph_width(" text "${text}")
  file(WRITE ${repaired}.new "${text}")
  file(COPY_FILE ${repaired}.new ${repaired} ONLY_IF_DIFFERENT)
endfunction()
