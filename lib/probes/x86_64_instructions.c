/* By the opcode maps in appendix A of Intel's Software Developer's Manual, volume 2. */
#include "probes/x86_64_instructions.h"

#include "base/cursor.h"
#include "base/memory.h"

/* What follows each opcode:
 *   .  nothing      m  ModRM        b  1 byte          B  ModRM, 1 byte         w  2 bytes    e  3 bytes
 *   d  4 bytes      o  an address   z  2 or 4 bytes    Z  ModRM, 2 or 4 bytes   v  2, 4 or 8 bytes
 *   g  as B for `test`, else as m   G  as Z for `test`, else as m
 *   p  it is a prefix               E  it leads to another map                  x  it is invalid */
static const char first_map[] = "mmmmbzxxmmmmbzxE"
                                "mmmmbzxxmmmmbzxx"
                                "mmmmbzpxmmmmbzpx"
                                "mmmmbzpxmmmmbzpx"
                                "pppppppppppppppp"
                                "................"
                                "xxEmppppzZbB...."
                                "bbbbbbbbbbbbbbbb"
                                "BZxBmmmmmmmmmmmm"
                                "..........x....."
                                "oooo....bz......"
                                "bbbbbbbbvvvvvvvv"
                                "BBw.EEBZe.w..bx."
                                "mmmmxxx.mmmmmmmm"
                                "bbbbbbbbddxb...."
                                "p.pp..gG......mm";
static const char second_map[] = "mmmmx.....x.xm.B"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmxxxxmmmmmmmm"
                                 "......x.ExExxxxx"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "BBBBmmm.mmmmmmmm"
                                 "dddddddddddddddd"
                                 "mmmmmmmmmmmmmmmm"
                                 "...mBmxx...mBmmm"
                                 "mmmmmmmmmmBmmmmm"
                                 "mmBmBBBm........"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm";

enum { LONGEST = 15, TWO_BYTES = 0x100, OTHER_MAP = 0x200 };

struct decoding {
    struct dfp_cursor in;
    bool short_operand, short_address, wide_operand, no_track;
    unsigned opcode; /* with TWO_BYTES or OTHER_MAP */
    uint8_t modrm;
};

static void read_prefixes(struct decoding *d)
{
    while (first_map[d->opcode = dfp_cursor_u8(&d->in)] == 'p') {
        d->short_operand |= d->opcode == 0x66;
        d->short_address |= d->opcode == 0x67;
        d->no_track |= d->opcode == 0x3e;
        d->wide_operand = (d->opcode & 0xf8) == 0x48;
    }
}

/* After 0F, or a VEX or EVEX prefix. Gives the form. */
static char read_longer_opcode(struct decoding *d)
{
    unsigned map = 1, escape = d->opcode;

    if (escape != 0x0f) {
        uint8_t payload = dfp_cursor_u8(&d->in);
        map = escape == 0xc5 ? 1 : payload & (escape == 0xc4 ? 31u : 7u);
        dfp_cursor_bytes(&d->in, escape == 0xc5 ? 0 : escape == 0xc4 ? 1 : 2);
    }
    uint8_t opcode = dfp_cursor_u8(&d->in);
    if (escape == 0x0f && second_map[opcode] == 'E') {
        map = opcode == 0x38 ? 2 : 3;
        dfp_cursor_bytes(&d->in, 1);
    }
    d->opcode = escape == 0x0f && map == 1 ? TWO_BYTES | opcode : OTHER_MAP;
    return (char)(map == 1                           ? second_map[opcode]
                  : map == 3                         ? 'B'
                  : map == 2 || map == 5 || map == 6 ? 'm'
                                                     : 'x');
}

static void read_modrm(struct decoding *d)
{
    d->modrm = dfp_cursor_u8(&d->in);
    unsigned mode = d->modrm >> 6, base = d->modrm & 7;

    if (mode != 3 && base == 4)
        base = dfp_cursor_u8(&d->in) & 7;
    dfp_cursor_bytes(&d->in, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static size_t immediate_bytes(const struct decoding *d, char form)
{
    size_t sized = d->short_operand && !d->wide_operand ? 2 : 4;
    bool is_test = (d->modrm >> 3 & 7) < 2;

    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return sized;
    case 'v':
        return d->wide_operand ? 8 : sized;
    case 'o':
        return d->short_address ? 4 : 8;
    case 'g':
        return is_test ? 1 : 0;
    case 'G':
        return is_test ? sized : 0;
    default:
        return 0;
    }
}

static enum dfp_flow flow_of(const struct decoding *d)
{
    unsigned row = d->opcode & ~15u;

    if (d->opcode == 0xc3 || d->opcode == 0xc2)
        return DFP_FLOW_RETURN;
    if (d->opcode == 0xe8)
        return DFP_FLOW_CALL;
    if (row == 0x70 || row == (TWO_BYTES | 0x80) || d->opcode == 0xe9 || d->opcode == 0xeb)
        return DFP_FLOW_JUMP;
    if (d->opcode == 0xff && (d->modrm >> 3 & 7) == 4)
        return d->no_track ? DFP_FLOW_TABLE_JUMP : DFP_FLOW_INDIRECT_JUMP;
    return d->opcode == 0x01 && d->wide_operand && d->modrm >> 6 == 3 ? DFP_FLOW_ADD : DFP_FLOW_ON;
}

struct dfp_instruction dfp_decode_instruction(const uint8_t *code, size_t len)
{
    struct decoding d = {.in = {.data = code, .len = DFP_MIN(len, LONGEST)}};

    read_prefixes(&d);
    char form = (char)(first_map[d.opcode] == 'E' ? read_longer_opcode(&d) : first_map[d.opcode]);
    if (strchr("mBZgG", form))
        read_modrm(&d);
    size_t bytes = immediate_bytes(&d, form);
    int32_t distance = bytes == 1   ? (int8_t)dfp_cursor_u8(&d.in)
                       : bytes == 4 ? (int32_t)dfp_cursor_u32(&d.in)
                                    : 0;
    dfp_cursor_bytes(&d.in, bytes == 1 || bytes == 4 ? 0 : bytes);

    bool is_xop = d.opcode == 0x8f && d.modrm & 0x38;
    if (d.in.bad || form == 'x' || form == 'E' || is_xop)
        return (struct dfp_instruction){0};
    return (struct dfp_instruction){(uint32_t)d.in.pos, flow_of(&d), distance};
}
