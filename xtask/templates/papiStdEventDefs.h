/*
 * PAPI's event codes and presets. papi.h includes this file.
 * SPDX-License-Identifier: BSD-3-Clause
 *
 * @NOTICE@
 */

#ifndef _PAPISTDEVENTDEFS
#define _PAPISTDEVENTDEFS

@BODY@

#endif
