/* To be removed with its last user: the former names of render/text/table.h. */
#pragma once

#include "render/json/values.h"
#include "render/text/table.h"

#define CLI_BOLD DFP_BOLD
#define CLI_CYAN DFP_CYAN
#define CLI_DIM DFP_DIM
#define CLI_GREEN DFP_GREEN
#define CLI_LEFT DFP_LEFT
#define CLI_OPTIONAL DFP_OPTIONAL
#define CLI_PLAIN DFP_PLAIN
#define CLI_RED DFP_RED
#define CLI_RIGHT DFP_RIGHT
#define CLI_SHARES DFP_SHARE_LIST
#define CLI_SHRINK DFP_SHRINK
#define CLI_TREE DFP_INDENTED
#define CLI_WIDTH DFP_TEXT_WIDTH
#define CLI_YELLOW DFP_YELLOW
#define cli_cell dfp_table_cell
#define cli_print_markdown dfp_print_markdown
#define cli_print_markdown_start dfp_print_markdown_start
#define cli_print_styled dfp_print_styled
#define cli_print_wrapped dfp_print_wrapped
#define cli_style dfp_style
#define cli_table dfp_table
#define cli_table_cell dfp_cell
#define cli_table_column dfp_table_column
#define cli_table_print dfp_table_print
#define cli_table_print_markdown dfp_table_print_markdown
#define cli_table_style dfp_cell_style
#define cli_print_json dfp_json_print
